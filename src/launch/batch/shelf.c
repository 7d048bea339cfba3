/* A graph costs many launches to make. So a sequence gets one when it comes again, and takes another's place only when
   it has come several times since that one last did: more sequences than there is room for do not evict each other. */
#include "launch/batch/shelf.h"

/* Two launches take no longer than a graph's. The driver keeps a few KB for each node. */
constexpr size_t LEAST_NODES = 3;
constexpr size_t MOST_NODES = 32768;
constexpr unsigned SIGHTINGS_TO_ENTER = 2;
constexpr unsigned SIGHTINGS_TO_EVICT = 8;
constexpr size_t BUCKETS = 128;
constexpr size_t WAYS = 4;

typedef struct cl_sighting {
    uint64_t hash, since;
    unsigned count;
} sighting;

CL_INLINE uint64_t mixed(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 29;
}

/* Of all that cl_graph_fits compares. `count` gets the number of nodes. */
static uint64_t hash_of(const cl_recording *recording, size_t *count) {
    uint64_t hash = mixed(1, (uint64_t)recording->device);
    *count = 0;
    for (const cl_entry *entry = recording->entries, *end = entry + recording->entry_count; entry != end; entry++) {
        const cl_shape *shape = &entry->shape;
        if (!cl_has_blocks(shape))
            continue;
        ++*count;
        hash = mixed(hash, (uintptr_t)entry->kernel + shape->is_programmatic);
        for (int axis = 0; (shape->is_cooperative || shape->cluster[0]) && axis < 3; axis++)
            hash = mixed(mixed(hash, (uint64_t)shape->grid[axis] << 32 | shape->block[axis]),
                         (uint64_t)shape->shared << 32 | shape->cluster[axis]);
    }
    return hash;
}

/* A new one replaces the oldest in its bucket. */
static sighting *sighting_of(cl_shelf *self, uint64_t hash) {
    sighting *bucket = self->sightings + hash % BUCKETS * WAYS, *oldest = bucket;
    for (sighting *each = bucket; each != bucket + WAYS; each++) {
        if (each->hash == hash)
            return each;
        if (each->since < oldest->since)
            oldest = each;
    }
    *oldest = (sighting){hash, self->clock};
    return oldest;
}

static void remove_graph(cl_shelf *self, const cl_batch_driver *cuda, size_t index) {
    cl_graph *graph = self->graphs[index];
    self->graphs[index] = self->graphs[--self->count];
    self->node_count -= graph->count;
    cl_graph_free(graph, cuda);
}

static bool make_room(cl_shelf *self, const cl_batch_driver *cuda, sighting *seen, size_t nodes) {
    while (self->count == CL_MOST_GRAPHS || self->node_count + nodes > MOST_NODES) {
        size_t oldest = 0;
        for (size_t i = 1; i < self->count; i++)
            if (self->graphs[i]->used_at < self->graphs[oldest]->used_at)
                oldest = i;
        if (self->graphs[oldest]->used_at > seen->since)
            *seen = (sighting){seen->hash, self->clock, 1};
        if (seen->count < SIGHTINGS_TO_EVICT)
            return false;
        remove_graph(self, cuda, oldest);
    }
    return true;
}

static int find(cl_shelf *self, const cl_batch_driver *cuda, const cl_recording *recording, cl_graph **out) {
    size_t nodes;
    uint64_t hash = hash_of(recording, &nodes);
    if (nodes < LEAST_NODES || nodes > MOST_NODES)
        return 0;
    for (size_t i = 0; i < self->count; i++) {
        if (self->graphs[i]->hash == hash && cl_graph_fits(self->graphs[i], recording)) {
            *out = self->graphs[i];
            return 0;
        }
    }
    if (!self->sightings && !(self->sightings = PyMem_Calloc(BUCKETS * WAYS, sizeof(sighting)))) {
        PyErr_NoMemory();
        return -1;
    }
    sighting *seen = sighting_of(self, hash);
    if (++seen->count < SIGHTINGS_TO_ENTER || !make_room(self, cuda, seen, nodes))
        return 0;
    if (!(*out = cl_graph_new(recording, nodes)))
        return -1;
    *seen = (sighting){};
    (*out)->hash = hash;
    self->graphs[self->count++] = *out;
    self->node_count += nodes;
    return 0;
}

int cl_shelf_choose(cl_shelf *self, const cl_batch_driver *cuda, const cl_recording *recording, cl_graph **out) {
    self->clock++;
    if (!(*out = recording->graph) && find(self, cuda, recording, out) < 0)
        return -1;
    if (*out)
        (*out)->used_at = self->clock;
    return 0;
}

void cl_shelf_forget(cl_shelf *self, const cl_batch_driver *cuda, const cl_recording *recording, cl_graph *graph) {
    size_t nodes;
    if (self->sightings)
        *sighting_of(self, hash_of(recording, &nodes)) = (sighting){};
    for (size_t i = self->count; i--;)
        if (self->graphs[i] == graph)
            remove_graph(self, cuda, i);
}

void cl_shelf_release(cl_shelf *self, const cl_batch_driver *cuda) {
    while (self->count)
        remove_graph(self, cuda, self->count - 1);
    PyMem_Free(self->sightings);
    self->sightings = NULL;
}

int cl_shelf_traverse(const cl_shelf *self, visitproc visit, void *arg) {
    for (size_t i = 0; i < self->count; i++)
        for (size_t node = 0; node < self->graphs[i]->count; node++)
            Py_VISIT(self->graphs[i]->nodes[node].kernel);
    return 0;
}
