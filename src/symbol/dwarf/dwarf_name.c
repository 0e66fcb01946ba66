#include "symbol/dwarf/dwarf_name.h"

#include "symbol/demangle.h"

#include <dwarf.h>

enum { REFERENCES_MAX = 8, SCOPES_MAX = 32, NESTING_MAX = 64 };

struct declaration {
    Dwarf_Die die; /* the one that lies inside its namespace or class */
    const char *name, *linkage_name;
};

static const char *string_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static struct declaration find_declaration(Dwarf_Die die)
{
    struct declaration found = {0};
    for (int i = 0; i < REFERENCES_MAX; i++) {
        found.die = die;
        if (!found.name)
            found.name = string_attribute(&die, DW_AT_name);
        if (!found.linkage_name &&
            !(found.linkage_name = string_attribute(&die, DW_AT_linkage_name)))
            found.linkage_name = string_attribute(&die, DW_AT_MIPS_linkage_name);
        Dwarf_Attribute reference;
        if ((!dwarf_attr(&die, DW_AT_abstract_origin, &reference) &&
             !dwarf_attr(&die, DW_AT_specification, &reference)) ||
            !dwarf_formref_die(&reference, &die))
            break;
    }
    return found;
}

/* Mangled, or qualified with dots as Zig does; not an assembler label such as glibc's __GI_open. */
static bool is_qualified(const char *linkage_name)
{
    return linkage_name && (starts_with(linkage_name, "_Z") || starts_with(linkage_name, "_R") ||
                            strchr(linkage_name, '.'));
}

static bool is_scope(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type || tag == DW_TAG_subprogram;
}

/* No entry points at its parent, but each lies between its parent and the parent's sibling. */
static bool find_scope(Dwarf_Die *die, Dwarf_Die *scope)
{
    Dwarf_Die current, next;
    if (!dwarf_diecu(die, &current, NULL, NULL))
        return false;
    int language = dwarf_srclang(&current);
    if (language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11 ||
        language == DW_LANG_Go)
        return false;
    Dwarf_Off wanted = dwarf_dieoffset(die);
    bool found = false;
    for (int depth = 0; depth < NESTING_MAX && dwarf_child(&current, &next) == 0; depth++) {
        current = next;
        while (dwarf_siblingof(&current, &next) == 0 && dwarf_dieoffset(&next) <= wanted)
            current = next;
        if (dwarf_dieoffset(&current) >= wanted)
            return found;
        if (is_scope(dwarf_tag(&current))) {
            *scope = current;
            found = true;
        }
    }
    return false;
}

static void append_part(struct buffer *name, struct declaration *part, const char *inner)
{
    if (is_qualified(part->linkage_name) && dwarf_tag(&part->die) == DW_TAG_subprogram)
        demangle_append(name, part->linkage_name, strlen(part->linkage_name));
    else if (part->name)
        buffer_append_string(name, part->name);
    else if (dwarf_tag(&part->die) == DW_TAG_namespace)
        buffer_append_string(name, "(anonymous namespace)");
    else
        buffer_append_string(name, inner && starts_with(inner, "operator()") ? "{lambda}"
                                                                             : "{unnamed type}");
}

bool dwarf_name_append(struct buffer *name, Dwarf_Die *function)
{
    struct declaration parts[SCOPES_MAX] = {find_declaration(*function)};
    if (!parts[0].name && !is_qualified(parts[0].linkage_name))
        return false;
    size_t last = 0;
    for (Dwarf_Die scope; last + 1 < SCOPES_MAX && !is_qualified(parts[last].linkage_name) &&
                          find_scope(&parts[last].die, &scope);) {
        parts[++last] = find_declaration(scope);
        if (dwarf_tag(&scope) != DW_TAG_subprogram)
            parts[last].linkage_name = NULL;
    }
    for (size_t i = last + 1; i--;) {
        append_part(name, &parts[i], i ? parts[i - 1].name : NULL);
        buffer_append_string(name, i ? "::" : "");
    }
    return true;
}
