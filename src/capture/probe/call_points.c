/*
 * Builds the function's control flow graph, and marks the instructions that are too early to count
 * a call: at first its entry. Whatever follows an early one is a point. An instruction that leads
 * to an early one or to a point is early too, and so on until nothing changes.
 */
#include "capture/probe/call_points.h"

#include "symbol/plt.h"
#include "unwind/table.h"

enum { MOST_NODES = 100000 };

/* One instruction. Nodes count from 1, and 0 is none. */
struct node {
    uint64_t address;
    uint32_t next, target;
    bool leaves;      /* it may jump to another function */
    bool is_switch;   /* an indirect jump, which may go to any node that `is_case` */
    bool is_case;     /* no direct way leads here */
    bool unprobeable; /* by the kernel */
    bool early, follows_early;
};

struct graph {
    struct object *object;
    struct unwind_table *table;
    struct plt plt;
    struct map function_starts; /* while it is empty, tail calls are followed too */
    VECTOR(struct node) nodes;
    struct map by_address;
    size_t decoded; /* nodes before this one have their edges */
    bool has_switch, has_cases, loops;
};

enum { ENTRY = 1 };

static void graph_deinit(struct graph *graph)
{
    unwind_table_destroy(graph->table);
    plt_deinit(&graph->plt);
    map_deinit(&graph->function_starts);
    vector_deinit(&graph->nodes);
    map_deinit(&graph->by_address);
}

static struct error *find_node(struct graph *graph, uint64_t address, uint32_t *index)
{
    uint64_t *known = map_insert(&graph->by_address, address);
    TRY_ALLOC(known);
    graph->loops |= *known == ENTRY;
    if (!*known) {
        *known = graph->nodes.count;
        TRY_ALLOC(vector_push(&graph->nodes, (struct node){address}));
    }
    *index = (uint32_t)*known;
    return NULL;
}

/* The start of the function or cold part that holds ADDRESS, or 0 without unwind data. */
static uint64_t part_of(struct graph *graph, uint64_t address)
{
    uint64_t start;
    return unwind_table_function_start(graph->table, address, &start) ? start : 0;
}

static bool is_other_function(struct graph *graph, uint64_t address)
{
    return address != graph->nodes.items[ENTRY].address &&
           (map_find(&graph->function_starts, address) ||
            plt_find(&graph->plt, graph->object, address, &(struct plt_target){0}));
}

/* Linux takes no x86 instruction that has a lock or a segment prefix. */
static bool kernel_refuses(struct graph *graph, uint64_t address)
{
    uint8_t byte = 0x66;
    while (byte == 0x66)
        if (object_machine(graph->object) != EM_X86_64 ||
            !code_read(unwind_table_reader(graph->table), address++, &byte, 1))
            return false;
    return byte == 0xf0 || byte == 0x26 || byte == 0x2e || byte == 0x36 || byte == 0x3e;
}

static struct error *add_edges(struct graph *graph, size_t index)
{
    struct node node = graph->nodes.items[index];
    struct instruction instruction;
    if (!code_decode(unwind_table_reader(graph->table), node.address, &instruction))
        return NULL;
    /* What follows a call that never returns is not of this function. */
    uint64_t next = node.address + instruction.length;
    if (instruction_goes_on(&instruction) &&
        (instruction.flow != FLOW_CALL ||
         (part_of(graph, node.address) == part_of(graph, next) && !is_other_function(graph, next))))
        TRY(find_node(graph, next, &node.next));
    if (instruction_jumps_directly(&instruction)) {
        node.leaves = is_other_function(graph, instruction.target);
        if (!node.leaves)
            TRY(find_node(graph, instruction.target, &node.target));
    }
    node.is_switch =
        instruction.flow == FLOW_JUMP && instruction.is_indirect && !instruction.is_linker_jump;
    node.unprobeable = kernel_refuses(graph, node.address);
    graph->has_switch |= node.is_switch;
    graph->nodes.items[index] = node;
    return NULL;
}

static struct error *follow_edges(struct graph *graph)
{
    while (graph->decoded < MIN(graph->nodes.count, MOST_NODES))
        TRY(add_edges(graph, graph->decoded++));
    return NULL;
}

/* The targets of a jump table are taken to be all the function's code that nothing else reaches. */
static struct error *add_cases(struct graph *graph, uint64_t function)
{
    struct instruction instruction;
    for (uint64_t address = function;
         part_of(graph, address) == function && graph->nodes.count < MOST_NODES &&
         code_decode(unwind_table_reader(graph->table), address, &instruction);
         address += instruction.length) {
        if (instruction.is_padding || map_find(&graph->by_address, address))
            continue;
        uint32_t index;
        TRY(find_node(graph, address, &index));
        graph->nodes.items[index].is_case = graph->has_cases = true;
        TRY(follow_edges(graph));
    }
    return NULL;
}

static struct error *build(struct graph *graph, uint64_t function)
{
    map_deinit(&graph->by_address);
    graph->nodes.count = 0;
    graph->decoded = ENTRY;
    graph->has_switch = graph->has_cases = graph->loops = false;
    TRY_ALLOC(vector_push(&graph->nodes, (struct node){0}));
    TRY(find_node(graph, function, &(uint32_t){0}));
    TRY(follow_edges(graph));
    return graph->has_switch ? add_cases(graph, function) : NULL;
}

static bool entry_will_do(const struct graph *graph)
{
    return !graph->loops && !graph->nodes.items[ENTRY].unprobeable;
}

static bool has_successors(const struct graph *graph, const struct node *node)
{
    return node->next || node->target || (node->is_switch && graph->has_cases);
}

static bool is_marked(const struct graph *graph, uint32_t index)
{
    return index && (graph->nodes.items[index].early || graph->nodes.items[index].follows_early);
}

/* A table may lead anywhere, so once a switch is early, only the ways out are sure to be passed. */
static void mark_early_nodes(struct graph *graph)
{
    struct node *nodes = graph->nodes.items;
    bool case_is_marked = false, switch_is_early = false;
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t index = (uint32_t)graph->nodes.count - 1; index >= ENTRY; index--) {
            struct node *node = &nodes[index];
            bool is_table = node->is_switch && graph->has_cases;
            node->follows_early |= node->is_case && switch_is_early;
            if (node->early ||
                !(index == ENTRY || is_marked(graph, node->next) ||
                  is_marked(graph, node->target) || (node->follows_early && node->unprobeable) ||
                  (is_table && case_is_marked) || (switch_is_early && has_successors(graph, node))))
                continue;
            node->early = changed = true;
            nodes[node->next].follows_early = nodes[node->target].follows_early = true;
            case_is_marked |= node->is_case;
            switch_is_early |= is_table;
        }
    }
}

static struct error *note_function(void *context, const struct elf_function *function)
{
    struct graph *graph = context;
    TRY_ALLOC(strstr(function->name, ".cold") ||
              map_set(&graph->function_starts, function->address, 0));
    return NULL;
}

struct error *find_call_points(const struct binary *binary, const struct symbol_options *options,
                               uint64_t function, u64_vector *points)
{
    cleanup(graph_deinit) struct graph graph = {binary->object};
    TRY(unwind_table_create(binary->object, &graph.table));
    TRY(build(&graph, function));
    /* Only symbols tell a cold part from a function that calls this one back, and they are slow. */
    if (!entry_will_do(&graph) || graph.nodes.count >= MOST_NODES) {
        TRY(binary_for_each_function(binary, options, note_function, &graph));
        TRY(build(&graph, function));
    }
    if (entry_will_do(&graph)) {
        TRY_ALLOC(vector_push(points, function));
        return NULL;
    }
    mark_early_nodes(&graph);
    size_t count = points->count;
    for (const struct node *node = &graph.nodes.items[ENTRY]; node <= vector_last(&graph.nodes);
         node++) {
        /* Some calls would end here, and never reach a point. */
        if (node->early && (node->leaves || !has_successors(&graph, node))) {
            points->count = count;
            break;
        }
        TRY_ALLOC(node->early || !node->follows_early || vector_push(points, node->address));
    }
    return NULL;
}
