#include "runtime/stacks/languages/memory.h"

#include <string.h>

#include "host/proc/processes.h"

static bool read_process(void *pid, uint64_t address, void *bytes, size_t size) {
    return process_read_memory((int)(intptr_t)pid, address, bytes, size);
}

void memory_open(Memory *memory, MemoryReader *read, void *source) {
    memset(memory, 0, offsetof(Memory, lines));
    memory->read = read;
    memory->source = source;
}

void memory_open_process(Memory *memory, int pid) {
    memory_open(memory, read_process, (void *)(intptr_t)pid);
}

void memory_forget(Memory *memory) {
    memset(memory->cached, 0, sizeof memory->cached);
}

// The bytes from `address` on, and how many there are; or null.
static const uint8_t *find_bytes(Memory *memory, uint64_t address, uint64_t *size) {
    const FrameNote *note = memory->note;
    for (size_t i = 0; note && i < note->excerpt_count; i++) {
        const Excerpt *excerpt = &note->excerpts[i];
        if (address - excerpt->address < excerpt->size) {
            *size = excerpt->size - (address - excerpt->address);
            return excerpt->bytes + (address - excerpt->address);
        }
    }
    uint64_t line = address / MEMORY_LINE_BYTES, *cached = &memory->cached[line % MEMORY_LINES];
    uint8_t *bytes = memory->lines[line % MEMORY_LINES];
    if (*cached != line + 1)
        *cached = memory->read(memory->source, line * MEMORY_LINE_BYTES, bytes, MEMORY_LINE_BYTES)
                      ? line + 1
                      : 0;
    *size = MEMORY_LINE_BYTES - address % MEMORY_LINE_BYTES;
    return *cached ? bytes + address % MEMORY_LINE_BYTES : NULL;
}

bool memory_read(Memory *memory, uint64_t address, void *bytes, size_t size) {
    for (uint64_t done = 0, part = 0; done < size; done += part) {
        const uint8_t *found = find_bytes(memory, address + done, &part);
        if (!found) {
            memset(bytes, 0, size);
            memory->has_failed = true;
            return false;
        }
        part = part < size - done ? part : size - done;
        memcpy((uint8_t *)bytes + done, found, part);
    }
    return true;
}

uint64_t memory_number(Memory *memory, uint64_t address, size_t size) {
    uint64_t number = 0;
    memory_read(memory, address, &number, size);
    return number;
}

uint64_t memory_word(Memory *memory, uint64_t address) {
    return memory_number(memory, address, sizeof(uint64_t));
}

char *memory_bytes(Memory *memory, Arena *arena, uint64_t address, uint64_t size, size_t limit) {
    char *bytes = size <= limit ? arena_alloc(arena, size + 1) : NULL;
    return bytes && memory_read(memory, address, bytes, size) ? bytes : NULL;
}
