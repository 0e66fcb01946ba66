/* View options for formats that hold samples rather than a tree. */
#pragma once

#include "model/profile.h"
#include "query/options.h"

/*
 * A new profile with the options applied to its samples and stacks. It has every event unless one
 * is named, but a range of time has no gauge. Root frames are added only for a grouping other than
 * GROUP_DEFAULT. Without `keep_curves`, a curve becomes a gauge of what was held at its peak.
 */
must_check struct error *profile_filter(const struct profile *profile,
                                        const struct view_options *options,
                                        struct profile **result);

/* Whether these options would make the result differ from the profile. */
bool profile_filter_changes(const struct view_options *options);
/* Whether any sample of the options' event passes them. */
must_check struct error *profile_filter_keeps_any(const struct profile *profile,
                                                  const struct view_options *options, bool *any);
