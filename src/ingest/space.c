#include "ingest/space.h"

#include "base/search/sorted.h"
#include "object/elf.h"

struct address_space *address_space_retain(struct address_space *space)
{
    if (space)
        space->references++;
    return space;
}

void address_space_release(struct address_space *space)
{
    if (!space || --space->references)
        return;
    vector_for_each (mapping, &space->mappings)
        mapped_file_release(mapping->file);
    vector_deinit(&space->mappings);
    free(space);
}

/* The index of the first mapping that ends after ADDRESS. */
static size_t search(const struct address_space *space, uint64_t address)
{
    return count_leading(space->mappings.count, i, space->mappings.items[i].end <= address);
}

const struct mapping *address_space_overlap(const struct address_space *space, uint64_t start,
                                            uint64_t end)
{
    if (!space)
        return NULL;
    size_t index = search(space, start);
    bool found = index < space->mappings.count && space->mappings.items[index].start < end;
    return found ? &space->mappings.items[index] : NULL;
}

static bool make_private(struct address_space **space, uint64_t *last_version)
{
    struct address_space *shared = *space;
    if (shared && shared->references == 1)
        return true;
    struct address_space *copy = calloc(1, sizeof(*copy));
    if (!copy || (shared && !vector_reserve(&copy->mappings, shared->mappings.count))) {
        free(copy);
        return false;
    }
    copy->references = 1;
    copy->version = ++*last_version;
    copy->has_generated_code = shared && shared->has_generated_code;
    copy->jit = shared ? shared->jit : JIT_NONE;
    for (size_t i = 0; shared && i < shared->mappings.count; i++) {
        copy->mappings.items[copy->mappings.count++] = shared->mappings.items[i];
        mapped_file_retain(shared->mappings.items[i].file);
    }
    address_space_release(shared);
    *space = copy;
    return true;
}

/* Whether two mappings would give any address the same meaning. */
static bool agree(const struct mapping *a, const struct mapping *b)
{
    return a->file == b->file && (!a->file || a->start - a->offset == b->start - b->offset);
}

/* What takes the place of the mappings from FIRST to LAST, which ADDED overlaps or touches. */
static size_t replacements(const struct mapping *first, const struct mapping *last,
                           struct mapping added, struct mapping pieces[3])
{
    size_t count = 0;
    if (first->start < added.start && agree(first, &added)) {
        added.start = first->start;
        added.offset = first->offset;
    } else if (first->start < added.start) {
        pieces[count++] = (struct mapping){first->start, added.start, first->offset, first->file};
    }
    if (last->end > added.end && agree(last, &added))
        added.end = last->end;
    pieces[count++] = added;
    if (last->end > added.end)
        pieces[count++] = (struct mapping){added.end, last->end,
                                           last->offset + (added.end - last->start), last->file};
    return count;
}

bool address_space_map(struct address_space **holder, const struct mapping *mapping,
                       uint64_t *last_version)
{
    /* JIT compilers make the same memory executable again and again. */
    const struct mapping *known = address_space_find(*holder, mapping->start);
    if (known && known->end >= mapping->end && agree(known, mapping))
        return true;
    if (!make_private(holder, last_version))
        return false;
    struct address_space *space = *holder;
    if (!vector_reserve(&space->mappings, space->mappings.count + 2))
        return false;
    struct mapping *items = space->mappings.items, pieces[3] = {*mapping};
    size_t first = search(space, mapping->start - (mapping->start > 0)), end = first, count = 1;
    for (; end < space->mappings.count && items[end].start <= mapping->end; end++)
        if (items[end].start < mapping->end && items[end].end > mapping->start &&
            !agree(&items[end], mapping))
            space->version = ++*last_version;
    if (end > first)
        count = replacements(&items[first], &items[end - 1], *mapping, pieces);
    for (size_t i = 0; i < count; i++)
        mapped_file_retain(pieces[i].file);
    for (size_t i = first; i < end; i++)
        mapped_file_release(items[i].file);
    memmove(&items[first + count], &items[end], (space->mappings.count - end) * sizeof(*items));
    memcpy(&items[first], pieces, count * sizeof(*items));
    space->mappings.count += count - (end - first);
    space->revision = ++*last_version;
    space->has_generated_code |= !mapping->file || mapping->file->compiled_just_in_time;
    return true;
}

/* How far the file's ELF addresses have been moved. A mapping may start before its segment does. */
static bool find_bias(const struct mapping *mapping, uint64_t *bias)
{
    vector_for_each (segment, &mapping->file->object->segments) {
        if (segment->type == PT_LOAD && segment->flags & PF_X &&
            segment->offset < mapping->offset + (mapping->end - mapping->start) &&
            mapping->offset < segment->offset + segment->file_size) {
            *bias = mapping->start - mapping->offset + segment->offset - segment->address;
            return true;
        }
    }
    return false;
}

/* Only code is known to be mapped. A file's data comes after its code, and before the next file's.
 */
struct mapped_file *address_space_find_data(const struct address_space *space, uint64_t address,
                                            uint64_t *inside)
{
    const struct mapping *nearest = NULL;
    for (size_t i = 0;
         space && i < space->mappings.count && space->mappings.items[i].start <= address; i++)
        nearest = space->mappings.items[i].file ? &space->mappings.items[i] : nearest;
    uint64_t bias;
    if (!nearest || !nearest->file->object || !find_bias(nearest, &bias))
        return NULL;
    *inside = address - bias;
    vector_for_each (segment, &nearest->file->object->segments)
        if (segment->type == PT_LOAD && segment->flags & PF_W &&
            *inside - segment->address < segment->memory_size)
            return nearest->file;
    return NULL;
}
