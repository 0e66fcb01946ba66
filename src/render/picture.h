/* Flame graphs as files. These append to the output and leave the commit to the caller. */
#pragma once

#include "base/os/output.h"
#include "query/options.h"
#include "query/tree.h"

struct picture_options {
    const char *title, *subtitle; /* or NULL */
    bool icicle;                  /* the root at the top */
    /* The diff whose tree is drawn, so that a page can mark the functions that changed; or NULL. */
    const struct diff *diff;
};

/* TREE may be differential. */
must_check struct error *write_svg(const struct tree *tree, const struct picture_options *options,
                                   struct output *output);

/*
 * A page with every event and difference, unless VIEW names one. It has a timeline and a thread
 * filter, where the profile has times and threads.
 */
must_check struct error *write_html(const struct profile *profile, const struct view_options *view,
                                    const struct picture_options *options, struct output *output);
/* The same page for a tree alone, which may be differential. */
must_check struct error *write_tree_html(const struct tree *tree,
                                         const struct picture_options *options,
                                         struct output *output);
