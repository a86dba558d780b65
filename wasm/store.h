/* The store that JavaScript lends through the module's imports. src/store.ts is the other side. */
#ifndef WASM_STORE_H
#define WASM_STORE_H

#include "digest/store.h"

trc_store *imported_store(void);

#endif
