#include "catalog/op_trace.h"

#include <stdlib.h>

bool trc_faulty_op_takes(const trc_faulty_op *fault, trc_op_output output) {
    for (size_t i = 0; i < fault->input_count; i++)
        if (fault->inputs[i].tensor == output.tensor && fault->inputs[i].step == output.step)
            return true;
    return false;
}

void trc_op_trace_release(trc_op_trace *trace) {
    trc_names_release(&trace->texts);
    free(trace->faults.items);
}
