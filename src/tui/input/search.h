/* Finding functions by name. Each distinct name is matched once. */
#pragma once

#include "base/search/pattern.h"
#include "query/tree.h"

/* A zeroed search is empty, and matches nothing. */
struct search {
    struct buffer expression; /* as a filter takes it */
    struct pattern *pattern;
    uint64_t revision;
};

/*
 * Case is ignored unless TEXT has a capital. What is not a regular expression, as while one is
 * being typed, is taken literally.
 */
must_check struct error *search_set(struct search *search, const char *text);
void search_deinit(struct search *search);

/* Appends an expression that finds TEXT as it stands. */
void append_literal(struct buffer *expression, const char *text);

/* A search applied to one tree. */
struct matches {
    VECTOR(uint8_t) by_function;
    u32_vector nodes;            /* the matching frames that have weight */
    uint64_t weight, old_weight; /* of the stacks that hold a match */
    bool failed;                 /* the pattern passed a limit, so no match is known */
    uint64_t search_revision, tree_revision, weight_revision;
};

/* Brings MATCHES up to date. The revisions change when the tree does, and when its weights do. */
must_check struct error *matches_update(struct matches *matches, const struct search *search,
                                        const struct tree *tree, uint64_t tree_revision,
                                        uint64_t weight_revision);
void matches_deinit(struct matches *matches);

static inline bool matches_function(const struct matches *matches, uint32_t function)
{
    return function < matches->by_function.count && matches->by_function.items[function];
}

/*
 * The match after NODE in order of falling weight, or the one before it, round and round; the first
 * if NODE is no match. RANK counts from 1. Gives 0 if there are none.
 */
uint32_t matches_step(const struct matches *matches, const struct tree *tree, uint32_t node,
                      bool forward, size_t *rank);
