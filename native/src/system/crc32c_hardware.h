/* CRC32C by the processor's own instruction. */
#ifndef TRC_CRC32C_HARDWARE_H
#define TRC_CRC32C_HARDWARE_H

#include "format/crc32c.h"

#include <stdbool.h>

/* Switches an initialised engine over, if this processor has the instruction. Returns whether it has. */
bool trc_crc32c_use_hardware(trc_crc32c *engine);

#endif
