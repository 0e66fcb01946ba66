#include "agent/agent.h"

#include "agent/split.h"
#include "base/cause.h"
#include "base/clock.h"
#include "base/text.h"
#include "query/filter.h"

#include <sys/utsname.h>

#define PROBLEM_QUIET_TIME (SECOND * 60 * 60)

enum { SMALLEST_PART_BYTES = 4 << 10, MOST_PROBLEMS = 16 };

struct agent {
    const struct agent_options *options;
    struct sender *sender;
    struct services services;
    uint64_t date;          /* of the interval that is being split */
    struct map problems;    /* the hashes of the keys of those that have been told */
    uint64_t problems_time; /* since when */
};

struct error *agent_create(const struct agent_options *options, struct agent **result)
{
    TRY_ALLOC(*result = calloc(1, sizeof(**result)));
    (*result)->options = options;
    return sender_create(&options->sender, &(*result)->sender);
}

void agent_destroy(struct agent *agent)
{
    if (!agent)
        return;
    sender_destroy(agent->sender);
    services_deinit(&agent->services);
    map_deinit(&agent->problems);
    free(agent);
}

static bool is_news(struct agent *agent, const char *key)
{
    if (clock_now() - agent->problems_time > PROBLEM_QUIET_TIME) {
        map_deinit(&agent->problems);
        agent->problems_time = clock_now();
    }
    uint64_t hash = hash_bytes(key, strlen(key));
    return agent->problems.count < MOST_PROBLEMS && !map_find(&agent->problems, hash) &&
           map_set(&agent->problems, hash, true);
}

/* A server has no place for them, so they go to the log. */
static void say_problems(struct agent *agent, const struct profile *profile)
{
    const struct reporter *reporter = agent->options->sender.reporter;
    vector_for_each (problem, &profile->problems) {
        if (!is_news(agent, profile_string(profile, problem->key)))
            continue;
        cleanup_buffer struct buffer line = {0};
        const char *fix = remedy_worded(reporter->wording, profile_string(profile, problem->fix));
        text_append_printable(&line, profile_string(profile, problem->what));
        buffer_append_string(&line, *fix ? "; " : "");
        text_append_printable(&line, fix);
        reporter_notice(reporter, "%s", buffer_string(&line));
    }
}

static struct error *spool_part(void *context, struct part *part)
{
    struct agent *agent = context;
    cleanup_buffer struct buffer body = {0};
    TRY(agent->options->protocol->write(part, &body));
    return sender_add(agent->sender, agent->options->protocol, agent->date, &body);
}

/* PROFILE has just the stacks to send. */
static struct error *spool_interval(struct agent *agent, const struct profile *profile)
{
    const struct user_labels *labels = &agent->options->labels;
    cleanup(service_names_deinit) struct service_names names = {0};
    if (!labels->service)
        TRY(services_assign(&agent->services, profile, clock_now(), &names));
    if (names.turned_away && is_news(agent, "services"))
        reporter_notice(agent->options->sender.reporter,
                        "to bound the number of series, %s services are sent as \"%s\"",
                        format_count(names.turned_away).text, OTHER_SERVICE);
    struct utsname system = {0};
    cleanup_buffer struct buffer host = {0};
    uname(&system);
    text_append_printable(&host, labels->host ?: *system.nodename ? system.nodename : "unknown");
    agent->date = profile_start_date(profile);
    size_t too_large = sender_too_large(agent->sender);
    return split_interval(&(struct split){
        .profile = profile,
        .services = labels->service ? NULL : &names,
        .common = {.service = labels->service,
                   .host = buffer_string(&host),
                   .labels = labels->others.items,
                   .label_count = labels->others.count,
                   .date = agent->date,
                   .duration = profile_duration(profile)},
        .most_bytes = CLAMP(too_large, SMALLEST_PART_BYTES, PART_BYTES),
        .take = spool_part,
        .context = agent,
    });
}

static struct error *take_interval(void *context, struct interval *interval)
{
    struct agent *agent = context;
    /* The stacks are those of wick's own graphs. */
    struct view_options view = agent->options->view;
    view.group = view.group ?: GROUP_COMM;
    view.frames = view.frames ?: FRAMES_MIXED;
    cleanup_profile struct profile *shown = NULL;
    say_problems(agent, interval->profile);
    TRY(profile_filter(interval->profile, &view, &shown));
    struct error *error = spool_interval(agent, shown);
    sender_wake(agent->sender);
    return error;
}

struct sink_options agent_sink(struct agent *agent)
{
    return (struct sink_options){INTERVAL_WHOLE, take_interval, agent};
}

struct sender *agent_sender(struct agent *agent)
{
    return agent->sender;
}
