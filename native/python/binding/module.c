/* The module itself. */
#include "ledger.h"

#include "digest/digest_writer.h"
#include "format/holder.h"
#include "trialscope.h"

PyTypeObject *trp_add_type(PyObject *module, PyType_Spec *spec) {
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
    const bool is_added = type != NULL && PyModule_AddType(module, type) == 0;
    Py_XDECREF((PyObject *)type);
    return is_added ? type : NULL;
}

static bool fill(PyObject *module) {
    if (!trp_start(module) || !trp_add_guards(module) || !trp_add_readings(module))
        return false;
    trp_measurement_type = trp_add_type(module, &trp_measurement_spec);
    trp_ledger_type = trp_measurement_type != NULL ? trp_add_type(module, &trp_ledger_spec) : NULL;
    return trp_ledger_type != NULL && trp_add_type(module, &trp_relauncher_spec) != NULL &&
           trp_add_type(module, &trp_writer_spec) != NULL &&
           trp_add_type(module, &trp_step_file_spec) != NULL &&
           trp_add_type(module, &trp_reader_spec) != NULL && trp_add_type(module, &trp_lease_spec) != NULL &&
           PyModule_AddFunctions(module, trp_lease_functions) == 0 &&
           PyModule_AddFunctions(module, trp_measuring_functions) == 0 &&
           PyModule_AddFunctions(module, trp_format_functions) == 0 &&
           PyModule_AddFunctions(module, trp_device_functions) == 0 &&
           PyModule_AddFunctions(module, trp_scan_functions) == 0 &&
           trp_add_type(module, &trp_copies_spec) != NULL &&
           PyModule_AddFunctions(module, trp_xla_functions) == 0 &&
           PyModule_AddFunctions(module, trp_fingerprint_functions) == 0 &&
           PyModule_AddFunctions(module, trp_graft_functions) == 0 &&
           PyModule_AddFunctions(module, trp_table_functions) == 0 &&
           PyModule_AddFunctions(module, trp_origin_functions) == 0 && trp_add_layout_names(module) &&
           PyModule_AddFunctions(module, trp_command_functions) == 0 &&
           PyModule_AddIntConstant(module, "SILENCE_MS", (long)TRC_LOOKS_AT_SILENCE * TRC_LOOK_MS) == 0 &&
           PyModule_AddIntConstant(module, "LARGE_STEP", TRC_LARGE_STEP) == 0 &&
           PyModule_AddIntConstant(module, "LARGE_STEP_ROUNDS", TRC_LARGE_STEP_ROUNDS) == 0 &&
           PyModule_AddStringConstant(module, "VERSION", TRS_VERSION) == 0;
}

PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "trialscope._native", .m_size = -1};
    PyObject *module = PyModule_Create(&definition);
    if (module != NULL && !fill(module))
        Py_CLEAR(module);
    return module;
}
