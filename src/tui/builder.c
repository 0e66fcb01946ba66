#include "tui/builder.h"

#include "base/clock.h"
#include "base/os/thread.h"

static void *build(void *argument)
{
    struct builder *builder = argument;
    builder->error =
        scene_create(builder->profile, builder->old_profile, &builder->query, &builder->scene);
    builder->cost = clock_read(CLOCK_THREAD_CPUTIME_ID);
    wakeup_send(builder->done);
    return NULL;
}

struct error *builder_start(struct builder *builder, const struct profile *profile,
                            const struct profile *old_profile, const struct query *query)
{
    builder->profile = profile;
    builder->old_profile = old_profile;
    builder->query = *query;
    TRY(thread_start("wick-scene", build, builder, &builder->thread));
    builder->busy = true;
    return NULL;
}

struct error *builder_finish(struct builder *builder, struct scene **result)
{
    pthread_join(builder->thread, NULL);
    wakeup_clear(builder->done);
    builder->busy = false;
    *result = TAKE(builder->scene);
    return TAKE(builder->error);
}
