/* Where in one function the weight of a view lies, location by location. */
#pragma once

#include "query/view.h"

struct location_weight {
    uint32_t location;
    uint64_t self;   /* of stacks that end here */
    uint64_t calls;  /* of stacks that go on from here, each counted once */
    uint32_t callee; /* the location that most of those go on to, or 0 */
};

struct function_weights {
    VECTOR(struct location_weight) locations; /* those with any weight, by rising id */
    uint64_t self, total;
};

/* A function as a profile has it. Its code may lie in several modules that are one build. */
struct function_key {
    uint32_t name; /* string */
    uint32_t module;
    bool by_any_frame; /* also where it is inlined, and not only where it is the real function */
};

/* What all questions about one view share. */
struct weigher {
    const struct view *view;
    uint64_t *weights; /* by stack */
    uint32_t *ends;    /* by stack: the part of it that ends in the frame which has its self */
};

/* Call weigher_deinit whatever this gives. */
must_check struct error *weigher_init(struct weigher *weigher, const struct view *view);
void weigher_deinit(struct weigher *weigher);

/*
 * The real function that holds most weight of the one called NAME, which may be inlined in it. With
 * PREFERS_OWN, a real one of that name comes first. A NULL NAME stands for any, and an empty MODULE
 * for every module. KEY's name is 0 if there is none.
 */
must_check struct error *weigher_find_holder(const struct weigher *weigher, const char *name,
                                             const char *module, bool prefers_own,
                                             struct function_key *key);

must_check struct error *weigher_weigh(const struct weigher *weigher, struct function_key key,
                                       struct function_weights *weights);

/* The last of the location's frames that has this name, or NULL. */
const struct frame *location_frame_named(const struct profile *profile,
                                         const struct location *location, uint32_t name);
/* The string that a tree's function is named by, which may have gained a mark such as _[k]; or 0.
 */
uint32_t find_frame_name(const struct profile *profile, const char *name);
