/* Makes scenes on a thread of its own, so that keys are answered meanwhile. */
#pragma once

#include "tui/scene.h"

#include <pthread.h>

struct builder {
    int done; /* an eventfd that is readable once builder_finish would not wait */
    bool busy;
    uint64_t cost; /* the CPU time of the last scene */

    pthread_t thread;
    const struct profile *profile, *old_profile;
    struct query query;
    struct scene *scene;
    struct error *error;
};

must_check struct error *builder_start(struct builder *builder, const struct profile *profile,
                                       const struct profile *old_profile,
                                       const struct query *query);
must_check struct error *builder_finish(struct builder *builder, struct scene **result);
