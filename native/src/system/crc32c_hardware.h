/* CRC32C by the processor's own instruction. */
#ifndef TRC_CRC32C_HARDWARE_H
#define TRC_CRC32C_HARDWARE_H

#include "format/crc32c.h"

#include <stdbool.h>

/* Switches an initialised engine over, if this processor has the instruction. Returns whether it has. */
bool trc_crc32c_use_hardware(trc_crc32c *engine);

/* As trc_crc32c_extend, and in the same pass makes a copy that is for another thread to read. */
uint32_t trc_crc32c_extend_and_copy(const trc_crc32c *engine, uint32_t crc, uint8_t *copy,
                                    const uint8_t *bytes, size_t size);

#endif
