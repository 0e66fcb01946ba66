/* This file is part of both wick and the library, so it does without the C library. */
#include "capture/preload/loadable.h"

#include "capture/preload/bare.h"

#include <elf.h>
#include <sys/stat.h>

#ifdef __x86_64__
enum { OWN_MACHINE = EM_X86_64 };
#else
enum { OWN_MACHINE = EM_AARCH64 };
#endif

enum { MOST_INTERPRETERS = 5, MOST_SEGMENTS = 64, LONGEST_NAME = 32, FIRST_LINE = 256 };
enum { MOST_STRING_BYTES = 64 << 20 };

static bool contains(const char *text, size_t length, const char *word)
{
    size_t size = bare_length(word);
    for (size_t at = 0; at + size <= length; at++)
        if (text[at] == word[0] && bare_after(text + at, word))
            return true;
    return false;
}

bool names_sanitizer(const char *text, size_t length)
{
    /* As in __asan_init, libtsan.so and libclang_rt.asan-x86_64.so. */
    static const char names[][16] = {"_asan_init", "_tsan_init", "_msan_init", "hwasan_init",
                                     "_lsan_init", "basan.so",   "btsan.so",   "blsan.so",
                                     "hwasan.so",  ".asan-",     ".tsan-",     ".asan.so"};
    for (size_t at = 0; at + 3 < length; at++) {
        if (text[at] != 's' || text[at + 1] != 'a' || text[at + 2] != 'n')
            continue;
        size_t start = at - MIN(at, 3);
        for (size_t i = 0; i < ARRAY_SIZE(names); i++)
            if (contains(text + start, MIN(length - start, sizeof(names[i])), names[i]))
                return true;
    }
    return false;
}

/* Gives how many bytes it has read, and puts a NUL after them. */
static size_t read_at(long fd, uint64_t offset, uint64_t size, char *bytes, size_t room)
{
    long count = bare_call(SYS_pread64, fd, bytes, MIN(size, room - 1), offset);
    bytes[MAX(count, 0)] = '\0';
    return (size_t)MAX(count, 0);
}

static bool has_sanitizer(long fd, const Elf64_Phdr *segments, size_t count,
                          const Elf64_Phdr *dynamic, struct inspection *room)
{
    const Elf64_Dyn *entries = (const void *)room->bytes;
    size_t length =
        read_at(fd, dynamic->p_offset, dynamic->p_filesz, room->bytes, sizeof(room->bytes));
    uint64_t address = 0, offset = 0, size = 0;
    for (size_t i = 0; i < length / sizeof(*entries) && entries[i].d_tag; i++) {
        if (entries[i].d_tag == DT_STRTAB)
            address = entries[i].d_un.d_ptr;
        else if (entries[i].d_tag == DT_STRSZ)
            size = MIN(entries[i].d_un.d_val, MOST_STRING_BYTES);
    }
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == PT_LOAD && address - segments[i].p_vaddr < segments[i].p_filesz)
            offset = segments[i].p_offset + (address - segments[i].p_vaddr);
    for (uint64_t at = 0; at < size; at += sizeof(room->bytes) - LONGEST_NAME) {
        length = read_at(fd, offset + at, size - at, room->bytes, sizeof(room->bytes));
        if (names_sanitizer(room->bytes, length))
            return true;
    }
    return false;
}

/* The file's first bytes are in ROOM. */
static bool is_loadable_elf(long fd, struct inspection *room)
{
    const Elf64_Ehdr *header = (const void *)room->bytes;
    size_t count = header->e_phnum, size = count * sizeof(Elf64_Phdr);
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != OWN_MACHINE ||
        count > MOST_SEGMENTS ||
        read_at(fd, header->e_phoff, size, room->path, sizeof(room->path)) != size)
        return false;
    const Elf64_Phdr *segments = (const void *)room->path, *loader = NULL, *dynamic = NULL;
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type == PT_INTERP)
            loader = &segments[i];
        else if (segments[i].p_type == PT_DYNAMIC)
            dynamic = &segments[i];
    }
    if (!loader || !dynamic)
        return false;
    size = read_at(fd, loader->p_offset, loader->p_filesz, room->bytes, sizeof(room->bytes));
    return (contains(room->bytes, size, "/ld-linux-") ||
            contains(room->bytes, size, "/ld-musl-")) &&
           !has_sanitizer(fd, segments, count, dynamic, room);
}

/* Gives a descriptor, or a negative number for a file that is not regular, or has privileges. */
static long open_plain_program(int folder, const char *path)
{
    struct stat status;
    status.st_mode = 0;
    if (bare_call(SYS_newfstatat, folder, path, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_mode & (S_ISUID | S_ISGID))
        return -1;
    long fd = bare_call(SYS_openat, folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || bare_call(SYS_fgetxattr, fd, "security.capability") < 0)
        return fd;
    bare_call(SYS_close, fd);
    return -1;
}

static void copy_interpreter(const char *line, char *path)
{
    while (*line == ' ' || *line == '\t')
        line++;
    while (*line && *line != ' ' && *line != '\t' && *line != '\n')
        *path++ = *line++;
    *path = '\0';
}

bool is_loadable(int folder, const char *path, struct inspection *room)
{
    for (size_t depth = 0; depth < MOST_INTERPRETERS; depth++) {
        long fd = open_plain_program(folder, path);
        if (fd < 0)
            return false;
        size_t length = read_at(fd, 0, FIRST_LINE, room->bytes, sizeof(room->bytes));
        const char *line = bare_after(room->bytes, "#!");
        bool loadable = length >= sizeof(Elf64_Ehdr) && bare_after(room->bytes, ELFMAG) &&
                        is_loadable_elf(fd, room);
        bare_call(SYS_close, fd);
        if (!line)
            return loadable;
        copy_interpreter(line, room->path);
        folder = AT_FDCWD;
        path = room->path;
    }
    return false;
}
