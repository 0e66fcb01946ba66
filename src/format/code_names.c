#include "format/code_names.h"

enum frame_kind kind_of_module_path(const char *path)
{
    const char *name = path_base(path);
    if (starts_with(name, "[kernel") || starts_with(name, "vmlinux") || ends_with(name, ".ko") ||
        strstr(name, ".ko."))
        return FRAME_KERNEL;
    if (starts_with(name, "[jit") || starts_with(name, "jitted-") || starts_with(path, "//anon") ||
        (starts_with(name, "perf-") && ends_with(name, ".map")))
        return FRAME_JIT;
    if (ends_with(name, ".so") || strstr(name, ".so.") || string_equal(name, "[vdso]"))
        return FRAME_LIBRARY;
    return FRAME_USER;
}

struct frame frame_from_name(const struct profile *profile, uint32_t name, enum frame_kind kind)
{
    bool marker = string_equal(profile_string(profile, name), TRUNCATED_NAME);
    return (struct frame){.name = name, .kind = (uint8_t)(marker ? FRAME_MARKER : kind)};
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
