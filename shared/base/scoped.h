#ifndef TRC_SCOPED_H
#define TRC_SCOPED_H

/* Declares a variable that type_release() releases when its block is left, so that TRC_TRY may follow. */
#define TRC_SCOPED(type) __attribute__((cleanup(type##_release))) type

#endif
