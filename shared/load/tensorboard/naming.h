/* Names the tensor of a tag. A writer's own tags keep their names. A line of add_scalars is "TAG/KEY". A tag
 * of a second evaluation is "FOLDER/TAG". One of any other folder gets a prefix only if the run has another
 * of that name. */
#ifndef TRC_TENSORBOARD_NAMING_H
#define TRC_TENSORBOARD_NAMING_H

#include "load/tensorboard/state.h"

/* Gives a tag its name, mode and track. */
trc_status trc_log_tag_add_track(trc_catalog *catalog, trc_tensorboard_log *log, trc_log_folder *folder,
                                 uint32_t id, trc_point_form form);

trc_mode trc_log_folder_mode_of(const trc_log_folder *folder, const char *name);

#endif
