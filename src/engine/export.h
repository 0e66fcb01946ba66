/* Writing a profile in any output format. A new one is one file and one row in export.c. */
#pragma once

#include "query/diff/diff.h"
#include "render/picture.h"

struct export_options {
    struct view_options view;
    struct picture_options picture;
    const struct reporter *reporter; /* is told of an event that is left out; or NULL */
};

struct exporter {
    const char *name;       /* for -f */
    const char *endings[3]; /* of file names; the first is the usual one */
    bool binary;
    bool queries_every_event; /* write_query takes them all, and differences too */
    /* One of these two is set. The first gets the samples that the view options keep. */
    struct error *(*write_samples)(const struct profile *profile, struct output *output);
    struct error *(*write_query)(const struct profile *profile, const struct view_options *view,
                                 const struct picture_options *picture, struct output *output);
    /* Set too by every format that can show a diff. */
    struct error *(*write_tree)(const struct tree *tree, const struct picture_options *picture,
                                struct output *output);
};

/* The INDEXth exporter, or NULL past the last. */
const struct exporter *exporter_at(size_t index);
/* NULL if there is none. */
const struct exporter *exporter_named(const char *name);
const struct exporter *exporter_for_path(const char *path);
/* Whether it writes .wick files. */
bool exporter_is_native(const struct exporter *exporter);
/* How many bytes at the end of PATH are an ending of this format. */
size_t exporter_ending_length(const struct exporter *exporter, const char *path);
/* By FORMAT if it is given, else by PATH's ending; standard output is folded. */
must_check struct error *exporter_choose(const char *format, const char *path,
                                         const struct exporter **exporter);

/*
 * Whether folded text of the event NAME counts samples by default. Other tools expect that, and a
 * single recording has one rate to count them at.
 */
bool folds_to_samples(const struct profile *profile, const char *name);

/* Opens PATH for this format, with the mode and owner that it should have. */
must_check struct error *export_open(const struct exporter *exporter, const char *path,
                                     struct output *output);
must_check struct error *export_open_with(const struct exporter *exporter, const char *path,
                                          struct output_options options, struct output *output);
/* Fails if VIEW can't apply to PROFILE's events, so a recording can be refused at its start. */
must_check struct error *export_check(const struct exporter *exporter,
                                      const struct profile *profile,
                                      const struct view_options *view);
/* These write and commit. A profile's picture is titled by its target, unless a title is given. */
must_check struct error *export_profile(const struct exporter *exporter,
                                        const struct profile *profile,
                                        const struct export_options *options,
                                        struct output *output);
must_check struct error *export_diff(const struct exporter *exporter, const struct diff *diff,
                                     const struct picture_options *picture, struct output *output);
