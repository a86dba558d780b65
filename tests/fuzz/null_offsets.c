/* The core walks an empty array as NULL + 0. gcc, C++ and the next C standard define that, and UBSan in clang
 * 14 objects to it. The linker sends its objections here, where every other one stays fatal. */
#include <stdint.h>

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
void __ubsan_handle_pointer_overflow_abort(void *place, uintptr_t base, uintptr_t result);

void __wrap___ubsan_handle_pointer_overflow(void *place, uintptr_t base, uintptr_t result) {
    if (base != 0 || result != 0)
        __ubsan_handle_pointer_overflow_abort(place, base, result);
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
