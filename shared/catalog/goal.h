/* Which way is better for a logged number. */
#ifndef TRC_GOAL_H
#define TRC_GOAL_H

#include "catalog/meaning.h"

typedef enum { TRC_NO_GOAL, TRC_MINIMISE, TRC_MAXIMISE } trc_goal;

trc_goal trc_goal_of(const char *name, const trc_meaning *meaning);

#endif
