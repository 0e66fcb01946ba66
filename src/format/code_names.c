#include "format/code_names.h"

#include "format/text/printed_names.h"

enum frame_kind kind_of_module_path(const char *path)
{
    return string_equal(path, "[jit]") || starts_with(path, "//anon")
               ? FRAME_JIT
               : printed_module_kind(span_of(path));
}

struct frame frame_from_name(const struct profile *profile, uint32_t name, uint32_t file,
                             enum frame_kind kind)
{
    if (string_equal(profile_string(profile, file), FILE_OF_GROUPS))
        return (struct frame){.name = name, .kind = FRAME_GROUP};
    bool marker = string_equal(profile_string(profile, name), TRUNCATED_NAME);
    return (struct frame){
        .name = name, .file = file, .kind = (uint8_t)(marker ? FRAME_MARKER : kind)};
}

uint8_t build_id_from_text(const char *text, uint8_t *build_id)
{
    size_t length = strspn(text, "0123456789abcdefABCDEF");
    if (text[length] || length % 2 || length / 2 > BUILD_ID_MAX)
        return 0;
    for (size_t i = 0; i < length; i += 2)
        build_id[i / 2] = (uint8_t)strtoul((char[]){text[i], text[i + 1], 0}, NULL, 16);
    return (uint8_t)(length / 2);
}
