#include "runtime/load/maps.h"

#include <bpf/bpf.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/parallel.h"
#include "host/kernel/clock.h"
#include "host/kernel/machine.h"
#include "runtime/load/load_errors.h"
#include "runtime/load/own_btf.h"

enum { BATCH_BYTES = 256 * 1024, SMALLEST_BATCH = 16, MAX_RETRIES = 10 };
enum { WORTH_A_THREAD = 4 << 20 }; // bytes of maps, which the kernel must clear
enum { MEMORY_FRACTION = 4, BUCKET_BYTES = 16, ELEMENT_BYTES = 48 }; // the last two are a hash's

void kernel_name(char name[BPF_OBJ_NAME_LEN], const char *symbol) {
    memset(name, 0, BPF_OBJ_NAME_LEN);
    snprintf(name, BPF_OBJ_NAME_LEN, "useq_%.10s", symbol);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '_';
}

size_t map_stride(const Map *map) {
    return round_up(map->layout->value_size, sizeof(uint64_t));
}

uint32_t map_copies(const Map *map, uint32_t cpu_count) {
    uint32_t type = map->layout->type;
    return type == BPF_MAP_TYPE_PERCPU_HASH || type == BPF_MAP_TYPE_LRU_PERCPU_HASH ? cpu_count : 1;
}

static size_t mapped_size(const Map *map) {
    return map_stride(map) * map->layout->max_entries;
}

static int create(const PlanMap *layout) {
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = layout->flags);
    int btf = -1;
    if (layout->type == BPF_MAP_TYPE_TASK_STORAGE) {
        btf = own_btf_load(layout->value_size);
        if (btf < 0)
            return btf;
        options.btf_fd = (uint32_t)btf;
        options.btf_key_type_id = OWN_TYPE_INT;
        options.btf_value_type_id = OWN_TYPE_VALUE;
    }
    char name[BPF_OBJ_NAME_LEN];
    kernel_name(name, layout->symbol);
    int fd = bpf_map_create(layout->type, name, layout->key_size, layout->value_size,
                            layout->max_entries, &options);
    if (btf >= 0)
        close(btf);
    return fd;
}

// Returns 0 or an errno.
static int open_map(Map *map) {
    map->fd = create(map->layout);
    if (map->fd < 0)
        return -map->fd;
    if (!(map->layout->flags & BPF_F_MMAPABLE))
        return 0;
    void *memory = mmap(NULL, mapped_size(map), PROT_READ | PROT_WRITE, MAP_SHARED, map->fd, 0);
    if (memory == MAP_FAILED)
        return errno;
    map->memory = memory;
    return 0;
}

typedef struct {
    Map *maps;
    int *errors;
} Opening;

static void open_one(void *context, size_t index) {
    const Opening *opening = context;
    opening->errors[index] = open_map(&opening->maps[index]);
}

// Roughly what the kernel takes as it creates the map.
static uint64_t bytes_at_start(const Map *map, uint32_t cpu_count) {
    const PlanMap *layout = map->layout;
    uint64_t entry = map_stride(map) * map_copies(map, cpu_count);
    if (layout->flags & BPF_F_NO_PREALLOC)
        entry = BUCKET_BYTES;
    else if (layout->type == BPF_MAP_TYPE_RINGBUF)
        entry = 1;
    else if (layout->type != BPF_MAP_TYPE_ARRAY)
        entry += layout->key_size + BUCKET_BYTES + ELEMENT_BYTES;
    return entry * layout->max_entries;
}

static uint64_t all_bytes_at_start(const Plan *plan) {
    uint64_t bytes = 0;
    vec_each (layout, &plan->maps)
        bytes += bytes_at_start(&(Map){.layout = layout}, plan->cpu_count);
    return bytes;
}

// The kernel would rather call the OOM killer than refuse root.
static bool fits_the_machine(uint64_t wanted, Diagnostics *diagnostics) {
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    if (wanted <= memory / MEMORY_FRACTION)
        return true;
    diagnostic_help(report_error(diagnostics, NO_SPAN,
                                 "the maps would take %" PRIu64 " MiB, and may have a quarter of "
                                 "this machine's memory: %" PRIu64 " MiB",
                                 wanted >> 20, memory / MEMORY_FRACTION >> 20),
                    "use fewer or smaller keys, or lower max_map_keys, max_strlen or perf_rb_pages "
                    "in `config = { ... }`");
    return false;
}

bool maps_create(Maps *maps, const Plan *plan, Diagnostics *diagnostics) {
    uint64_t bytes = all_bytes_at_start(plan);
    if (!fits_the_machine(bytes, diagnostics))
        return false;
    vec_each (layout, &plan->maps)
        vec_push(diagnostics->arena, maps, (Map){.layout = layout});
    machine_reserve_descriptors(maps->count);
    Opening opening = {maps->items, arena_array(diagnostics->arena, int, maps->count)};
    parallel_each(maps->count, bytes < WORTH_A_THREAD ? 1 : parallel_cpu_count(), open_one,
                  &opening);
    for (size_t i = 0; i < maps->count; i++) {
        if (opening.errors[i]) {
            report_map_error(diagnostics, maps->items[i].layout, opening.errors[i]);
            return false;
        }
    }
    return true;
}

void maps_close(Maps *maps) {
    vec_each (map, maps) {
        if (map->memory)
            munmap(map->memory, mapped_size(map));
        if (map->fd >= 0)
            close(map->fd);
    }
    maps->count = 0;
}

// The kernel could not have the memory to copy a hash chain, or the chain's lock.
static bool is_transient(int error) {
    return error == ENOMEM || error == EBUSY || error == EDEADLK || error == ETIMEDOUT;
}

int map_each(const Map *map, uint32_t cpu_count, bool take, MapVisitor *visit, void *context) {
    uint32_t type = map->layout->type;
    bool is_shared = type == BPF_MAP_TYPE_HASH || type == BPF_MAP_TYPE_LRU_HASH;
    size_t key_size = map->layout->key_size;
    size_t value_size = is_shared ? map->layout->value_size : map_stride(map) * cpu_count;
    size_t room = BATCH_BYTES / (key_size + value_size) + SMALLEST_BATCH;
    uint8_t *keys = NULL, *values = NULL;
    uint32_t place = 0, retries = 0;
    int status = -ENOSPC;
    while (status == 0 || status == -ENOSPC || (is_transient(-status) && retries < MAX_RETRIES)) {
        // The kernel hands over a hash chain whole or not at all.
        if (status == -ENOSPC) {
            room *= keys ? 2 : 1;
            keys = must_realloc(keys, room * key_size);
            values = must_realloc(values, room * value_size);
        } else if (retries) {
            clock_nap(MILLISECOND);
        }
        uint32_t count = (uint32_t)room, next = UINT32_MAX;
        status = (take ? bpf_map_lookup_and_delete_batch
                       : bpf_map_lookup_batch)(map->fd, &place, &next, keys, values, &count, NULL);
        // A call that fails may have taken entries first. If so, it has said where it stopped.
        if (next == UINT32_MAX)
            count = 0;
        else
            place = next;
        for (size_t i = 0; visit && i < count; i++)
            visit(context, keys + i * key_size, values + i * value_size);
        retries = count ? 0 : retries + is_transient(-status);
    }
    free(keys);
    free(values);
    return status == -ENOENT ? 0 : -status;
}

// Updating a map of maps waits for an RCU grace period. So does membarrier(), but not with one CPU
// online or with nohz_full.
void wait_for_runs_in_flight(void) {
    uint32_t key = 0, size = sizeof key;
    int inner = bpf_map_create(BPF_MAP_TYPE_ARRAY, "useq_inner", size, size, 1, NULL);
    LIBBPF_OPTS(bpf_map_create_opts, options, .inner_map_fd = (uint32_t)inner);
    int outer = bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, "useq_outer", size, size, 1, &options);
    if (outer < 0 || bpf_map_update_elem(outer, &key, &inner, BPF_ANY) != 0)
        clock_nap(100 * MILLISECOND);
    if (outer >= 0)
        close(outer);
    if (inner >= 0)
        close(inner);
}

void maps_flush_slots(const Maps *maps, const Plan *plan) {
    vec_each (store, &plan->stores) {
        if (store->slot_map == NONE)
            continue;
        const ThreadSlot *slots = (const ThreadSlot *)maps->items[store->slot_map].memory;
        uint64_t *counters = control_counters(maps_control(maps, plan));
        int map = maps->items[store->generations[0].rows.map].fd;
        for (const ThreadSlot *slot = slots; slot < slots + THREAD_SLOTS; slot++)
            if ((slot->value || slot->had_zero) &&
                bpf_map_update_elem(map, &slot->owner, &slot->value, BPF_ANY) != 0)
                counters[store->full_counter]++;
    }
}
