/* changes OLD NEW PICTURE: lists the functions that changed by more than noise, and draws both. */
#include "check.h"

int main(int count, char **arguments)
{
    if (count != 4) {
        fprintf(stderr, "usage: changes OLD NEW PICTURE\n");
        return 2;
    }
    wick_profile *before, *after;
    check(wick_profile_load(arguments[1], NULL, &before));
    check(wick_profile_load(arguments[2], NULL, &after));
    print_problems(before);
    print_problems(after);

    wick_tree *tree;
    check(wick_diff_tree(before, after, NULL, &tree));
    SIZED(wick_entry, function);
    for (size_t i = 0; i < wick_tree_function_count(tree); i++) {
        check(wick_tree_function(tree, i, &function));
        if (function.flags & WICK_ENTRY_SIGNIFICANT)
            printf("%s: %+.0f %s\n", function.name, function.self - function.old_self,
                   wick_tree_unit(tree));
    }
    check(wick_diff_export(before, after, NULL, arguments[3], NULL));
    wick_tree_destroy(tree);
    wick_profile_destroy(before);
    wick_profile_destroy(after);
    return 0;
}
