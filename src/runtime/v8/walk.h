/*
 * From a function in V8's heap to its names. This is compiled twice: as eBPF, which reads while the
 * thread stands at a sample, and into wick. So it has no loops but takes one step at a time.
 *
 * The collector may be at work. It leaves an object's old copy whole until every pointer has been
 * updated, but for the first word, which then holds the new address without a tag.
 *
 * Whoever includes this defines v8_read.
 */
#pragma once

#include "runtime/v8/layout.h"
#include "runtime/walk_step.h"

enum { V8_PENDING_STRINGS = 32, V8_NO_TYPE = 0xffff };

struct v8_walk {
    struct v8_layout layout;
    __u64 tid, word;
    __u64 shared, members[V8_SHARED_WORDS];
    __u64 script, script_id; /* of the last function; set `script` to 0 when time has passed */

    __u64 texts[4], next_text;
    __u64 pending[V8_PENDING_STRINGS], depth, header[4];
    __u64 slice_start, slice_length; /* of the next string, unless both are 0 */
    struct {
        __u64 address, length, width;
    } run; /* of characters, as last found */
};

/* On failure, BYTES are all zero. */
WALK_STEP bool v8_read(struct v8_walk *walk, void *bytes, __u64 size, __u64 address);

WALK_STEP __u64 v8_member(struct v8_walk *walk, __u64 object, __u64 offset)
{
    FORGET(walk);
    v8_read(walk, &walk->word, sizeof(walk->word), object - V8_TAG + offset);
    return walk->word;
}

WALK_STEP __u64 v8_type_of(struct v8_walk *walk, __u64 object)
{
    __u64 map = object & V8_TAG ? v8_member(walk, object, 0) : 0;
    if (map && !(map & V8_TAG))
        map = v8_member(walk, map + V8_TAG, 0);
    FORGET(walk);
    walk->word = 0;
    return map & V8_TAG && v8_read(walk, &walk->word, 2, map - V8_TAG + V8_MAP_TYPE) ? walk->word
                                                                                     : V8_NO_TYPE;
}

WALK_STEP __u64 v8_shared_member(const struct v8_walk *walk, __u64 offset)
{
    FORGET(walk);
    return walk->members[offset / 8 % V8_SHARED_WORDS];
}

/* Never 0. An address may be used again, but a thread's heap never repeats a script's id. */
WALK_STEP __u64 v8_stamp(struct v8_walk *walk, __u64 shared)
{
    walk->shared = shared;
    v8_read(walk, walk->members, sizeof(walk->members), shared - V8_TAG);
    __u64 script = v8_shared_member(walk, walk->layout.shared_script);
    if (script != walk->script) {
        walk->script = script;
        walk->script_id = v8_member(walk, script, V8_SCRIPT_ID);
    }
    __u64 number = v8_shared_member(walk, walk->layout.shared_flags) >> 32;
    __u64 hash = walk_mix(walk_mix(walk->tid << 32 | number, walk->shared), walk->script);
    hash = walk_mix(hash, v8_shared_member(walk, walk->layout.shared_name));
    return walk_mix(hash, walk->script_id) | 1;
}

/* A scope lists its locals, and then has the parts that its flags call for. */
WALK_STEP void v8_find_names(struct v8_walk *walk, __u64 scope)
{
    enum { KIND = 15, CLASS_VARIABLE_BIT = 10, HAS_NAME = 3 << 12, HAS_INFERRED_NAME = 1 << 14 };
    enum { MOST_LISTED_NAMES = 74 };
    __u64 locals = v8_member(walk, scope, V8_SCOPE_LOCAL_COUNT) >> V8_INTEGER_SHIFT;
    scope += walk->layout.scope_locals + 8 * (locals + (locals > MOST_LISTED_NAMES ? 1 : locals));
    __u64 flags = v8_member(walk, walk->texts[V8_NAME], walk->layout.scope_flags);
    scope +=
        8 * (((flags & KIND) == walk->layout.longer_scope) + (flags >> CLASS_VARIABLE_BIT & 1));
    walk->texts[V8_NAME] = 0;
    if (flags & HAS_NAME) {
        walk->texts[V8_NAME] = v8_member(walk, scope, 0);
        scope += 16;
    }
    if (flags & HAS_INFERRED_NAME)
        walk->texts[V8_INFERRED_NAME] = v8_member(walk, scope, 0);
}

/* Of what was last stamped. False if that is no function. */
WALK_STEP bool v8_begin_description(struct v8_walk *walk, struct v8_description *description)
{
    if (v8_type_of(walk, walk->shared) != walk->layout.shared_type)
        return false;
    description->shared = walk->shared;
    description->number = (__u32)(v8_shared_member(walk, walk->layout.shared_flags) >> 32);
    description->size = walk->next_text = walk->depth = walk->slice_start = walk->slice_length = 0;
    description->script = walk->script;
    if (v8_type_of(walk, description->script) == walk->layout.debug_type)
        description->script = v8_member(walk, description->script, V8_DEBUG_SCRIPT);
    __u64 type = v8_type_of(walk, description->script);
    if (type == V8_NO_TYPE)
        return false;
    if (type != walk->layout.script_type)
        description->script = 0;
    description->script_id =
        (__u32)(v8_member(walk, description->script, V8_SCRIPT_ID) >> V8_INTEGER_SHIFT);
    walk->texts[V8_PATH] = v8_member(walk, description->script, V8_SCRIPT_NAME);
    walk->texts[V8_NAME] = v8_shared_member(walk, walk->layout.shared_name);
    walk->texts[V8_INFERRED_NAME] = 0;
    return true;
}

/* Follows v8_begin_description. A compiled function has a scope in the place of its name. */
WALK_STEP void v8_open_scope(struct v8_walk *walk)
{
    if (v8_type_of(walk, walk->texts[V8_NAME]) == walk->layout.scope_type)
        v8_find_names(walk, walk->texts[V8_NAME]);
}

WALK_STEP void v8_push_string(struct v8_walk *walk, __u64 string)
{
    FORGET(walk);
    __u64 index = walk->depth++;
    FORGET(index);
    walk->pending[index % V8_PENDING_STRINGS] = string;
}

/*
 * A string is a tree. Takes the next pending node and sets `run`, which is empty unless that is a
 * leaf. What is no string, such as `undefined`, counts as empty. False if it can't be read.
 */
WALK_STEP bool v8_take_string(struct v8_walk *walk)
{
    __u64 string = walk->pending[--walk->depth % V8_PENDING_STRINGS];
    __u64 type = v8_type_of(walk, string), shape = type & V8_STRING_SHAPE;
    walk->run.length = 0;
    if (type >= V8_FIRST_NONSTRING)
        return type != V8_NO_TYPE || !(string & V8_TAG);
    walk->run.address = string - V8_TAG + V8_STRING_FIRST;
    v8_read(walk, walk->header, shape == V8_FLAT_STRING ? V8_STRING_FIRST : sizeof(walk->header),
            string - V8_TAG);
    __u64 length = walk->header[1] >> 32, second = walk->header[V8_STRING_SECOND / 8];
    if (shape & 1) {
        if (shape == V8_JOINED_STRING)
            v8_push_string(walk, second);
        if (shape == V8_SLICED_STRING) {
            walk->slice_start = second >> V8_INTEGER_SHIFT;
            walk->slice_length = length;
        }
        v8_push_string(walk, walk->header[V8_STRING_FIRST / 8]);
        return walk->depth < V8_PENDING_STRINGS;
    }
    if (shape == V8_EXTERNAL_STRING)
        walk->run.address = second;
    walk->run.width = 2 - (type / V8_ONE_BYTE_STRING & 1);
    walk->run.address += walk->slice_start * walk->run.width;
    walk->run.length = walk->slice_length ?: length;
    walk->slice_start = walk->slice_length = 0;
    return !(type & V8_UNCACHED_STRING);
}

/* Adds the run that was last found. False if it can't be read, or there is no room. */
WALK_STEP bool v8_copy_run(struct v8_walk *walk, struct v8_description *description)
{
    __u64 whole = walk->run.length * walk->run.width, size = at_most(whole, V8_LONGEST_PIECE);
    if (!size)
        return true;
    struct v8_piece *piece = (void *)&description->pieces[description->size & (V8_PIECES_SIZE - 8)];
    *piece = (struct v8_piece){(__u16)size, (__u8)(walk->next_text - 1), (__u8)walk->run.width,
                               size < whole};
    description->size += sizeof(*piece) + (size + 7) / 8 * 8;
    return v8_read(walk, piece + 1, size, walk->run.address + whole - size) &&
           description->size < V8_PIECES_SIZE;
}

/* False once the description is whole. Else a string is pending, to take and then to copy. */
WALK_STEP bool v8_has_more_text(struct v8_walk *walk)
{
    if (!walk->depth && walk->next_text < V8_TEXTS)
        v8_push_string(walk, walk->texts[walk->next_text++ % 4]);
    return walk->depth != 0;
}
