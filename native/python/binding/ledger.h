#ifndef TRP_LEDGER_H
#define TRP_LEDGER_H

#include "binding.h"

enum { TRP_TABLES, TRP_RECORDS, TRP_LOOSE_WORDS, TRP_KINDS_OF_ROOM };

typedef struct {
    long long address, stride, count; /* with a negative stride, it is filled downwards */
} trp_room;

typedef struct {
    long long counts[TRP_KINDS_OF_ROOM];
    long long slots; /* that the tables' histograms can fill */
} trp_claim;

typedef struct {
    PyObject object;
    trp_room rooms[TRP_KINDS_OF_ROOM];
    trp_claim used;
    PyObject *readings; /* a list, with one for each table */
} trp_ledger;

/* False, with no exception, if there is no room. Otherwise the caller adds the readings. */
bool trp_ledger_claim(trp_ledger *self, trp_claim wanted, long long addresses[TRP_KINDS_OF_ROOM]);

/* Of the tables that were claimed last. */
bool trp_ledger_release(trp_ledger *self, Py_ssize_t count);

extern PyTypeObject *trp_ledger_type;
extern PyType_Spec trp_ledger_spec, trp_relauncher_spec;

#endif
