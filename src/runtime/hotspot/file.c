#include "runtime/hotspot/file.h"

#include "object/elf.h"
#include "runtime/exports.h"

enum { CHUNK = 64 << 10, LONGEST_BANNER = 256, MOST_SEARCHED = 64 << 20 };

/* The tables say where fields lie, but not what they mean, so only tested releases are read. */
static const unsigned known_releases[] = {11, 17, 21, 25};

/* TEXT follows the words before the version in "OpenJDK 64-Bit Server VM (17.0.15+6) for linux". */
static bool take_version(struct hotspot_file *file, const char *text)
{
    const char *end = strstr(text, ") for linux-");
    size_t length = strspn(text, "0123456789.");
    if (!end || !length)
        return false;
    /* Up to JDK 8, HotSpot had numbers of its own, and those of 8 are 25.x too. */
    const char *release = strstr(end, " JRE (1.");
    if (release) {
        text = release + strlen(" JRE (");
        length = strspn(text, "0123456789._");
    }
    file->release = (unsigned)strtoul(text, NULL, 10);
    snprintf(file->common.version, sizeof(file->common.version), "HotSpot %.*s",
             (int)MIN(length, 24), text);
    return true;
}

static struct error *find_version(struct hotspot_file *file, struct object *object)
{
    static const char before[] = " VM (";
    const struct elf_section *section = elf_find_section(object, ".rodata");
    cleanup_free char *chunk = malloc(CHUNK + LONGEST_BANNER + 1);
    TRY_ALLOC(chunk);
    for (uint64_t start = 0; section && start < MIN(section->size, MOST_SEARCHED); start += CHUNK) {
        size_t size = MIN(section->size - start, CHUNK + LONGEST_BANNER);
        if (!object_copy(object, section->offset + start, chunk, size))
            break;
        chunk[size] = '\0';
        for (const char *at = chunk;
             (at = memmem(at, size - (size_t)(at - chunk), before, strlen(before))) &&
             at < chunk + CHUNK;
             at++)
            if (strnlen(at, LONGEST_BANNER) < LONGEST_BANNER &&
                take_version(file, at + strlen(before)))
                return NULL;
    }
    return NULL;
}

static uint64_t address_of(struct object *object, const char *name)
{
    return find_export(object, name).address;
}

struct error *hotspot_recognize(struct object *object, struct unwind_table *table,
                                struct runtime_file **result)
{
    (void)table;
    uint64_t fields = address_of(object, "gHotSpotVMStructs");
    if (!fields)
        return NULL;
    cleanup_free struct hotspot_file *file = malloc(sizeof(*file));
    TRY_ALLOC(file);
    *file = (struct hotspot_file){
        .common.version = "an unknown HotSpot",
        .architecture = architecture_find(object_machine(object)),
        .fields = {fields, address_of(object, "gHotSpotVMStructEntryArrayStride"),
                   address_of(object, "gHotSpotVMStructEntryTypeNameOffset"),
                   address_of(object, "gHotSpotVMStructEntryFieldNameOffset"),
                   address_of(object, "gHotSpotVMStructEntryIsStaticOffset"),
                   address_of(object, "gHotSpotVMStructEntryOffsetOffset"),
                   address_of(object, "gHotSpotVMStructEntryAddressOffset")},
        .types = {address_of(object, "gHotSpotVMTypes"),
                  address_of(object, "gHotSpotVMTypeEntryArrayStride"),
                  address_of(object, "gHotSpotVMTypeEntryTypeNameOffset"),
                  .value = address_of(object, "gHotSpotVMTypeEntrySizeOffset")},
    };
    TRY(find_version(file, object));
    for (size_t i = 0; i < ARRAY_SIZE(known_releases); i++)
        file->common.supported |= file->architecture && file->release == known_releases[i];
    *result = &TAKE(file)->common;
    return NULL;
}
