/* Makes a digest that was begun blind, with no knowledge of the trial that it resumes, into that trial's
 * latest attempt. Both stay as they are: these functions give the files that are to be shown in their place.
 * TRC_DAMAGED comes with no message. */
#ifndef TRC_GRAFT_H
#define TRC_GRAFT_H

#include "digest/manifest.h"

/* In both, `base` is the resumed digest's manifest, from just after its restart. */

/* Changes `name`, and appends the record that replaces the end of the segment from `name->head.offset` on. */
trc_status trc_graft_segment(const trc_crc32c *crc, const trc_manifest *base, trc_span segment,
                             trc_segment_name *name, trc_bytes *head);

/* `grafted` has the new name of each segment that the journal names, in any order. */
trc_status trc_graft_journal(const trc_crc32c *crc, const trc_manifest *base, trc_span journal,
                             const trc_segment_names *grafted, trc_bytes *out);

#endif
