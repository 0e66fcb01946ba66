/* hot_paths COMMAND...: records it, and prints the part of its call tree that took 5% or more. */
#include "check.h"

static void print_tree(const wick_tree *tree)
{
    SIZED(wick_entry, root);
    SIZED(wick_entry, node);
    check(wick_tree_node(tree, 0, &root));
    for (size_t i = 1; i < wick_tree_node_count(tree); i++) {
        check(wick_tree_node(tree, i, &node));
        double share = 100 * node.total / root.total;
        if (share >= 5)
            printf("%5.1f%% %*s%s\n", share, (int)node.depth, "", node.name);
    }
}

int main(int count, char **arguments)
{
    if (count < 2) {
        fprintf(stderr, "usage: hot_paths COMMAND...\n");
        return 2;
    }
    wick_recording *recording;
    wick_profile *profile;
    SIZED(wick_record_options, options);
    options.frequency = 1999;
    check(wick_record_command((const char *const *)arguments + 1, &options, &recording));
    check(wick_recording_wait(recording, &profile));
    int status = wick_recording_exit_status(recording);
    wick_recording_destroy(recording);
    print_problems(profile);

    wick_tree *tree;
    SIZED(wick_view_options, view);
    view.flags = WICK_VIEW_NO_INLINE;
    check(wick_profile_tree(profile, &view, &tree));
    print_tree(tree);
    wick_tree_destroy(tree);
    wick_profile_destroy(profile);
    return status;
}
