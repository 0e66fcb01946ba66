/* Events share their buffers, so samples of one may be lost because another came too fast. */
#pragma once

#include "base/cause.h"
#include "model/profile.h"

/* What would make EVENT come less often, or CAUSE_NONE if nothing would. */
enum cause cause_of_haste(const struct event *event);
/* For samples that came faster than wick read them: that of the event which sent the most. */
const char *remedy_for_overload(const struct profile *profile);
