#include "vm_memory.h"

#include "clock.h"

static const uint8_t *load_block(VmMemory *memory, uint64_t address) {
    size_t slot = (address * 0x9e3779b97f4a7c15 >> 40) % N_VM_BLOCKS;

    if (memory->tags[slot].address == address && memory->tags[slot].read_ns > memory->since_ns)
        return memory->blocks[slot];
    uint64_t now_ns = clock_now_ns();
    bool is_read =
        address && process_read(memory->process, address, memory->blocks[slot], VM_BLOCK_BYTES) == VM_BLOCK_BYTES;
    memory->tags[slot].address = address;
    memory->tags[slot].read_ns = is_read ? now_ns : 0;
    return is_read ? memory->blocks[slot] : NULL;
}

Cursor vm_read(VmMemory *memory, uint64_t address, void *buffer, size_t size) {
    const Cursor failure = {.failed = true};

    if (size > VM_BLOCK_BYTES)
        return process_read(memory->process, address, buffer, size) == size ? cursor_make(buffer, size) : failure;
    for (size_t n_done = 0; n_done < size;) {
        size_t within = (address + n_done) % VM_BLOCK_BYTES;
        size_t n_taken = MIN(size - n_done, VM_BLOCK_BYTES - within);
        const uint8_t *block = load_block(memory, address + n_done - within);

        if (!block)
            return failure;
        memcpy((uint8_t *)buffer + n_done, block + within, n_taken);
        n_done += n_taken;
    }
    return cursor_make(buffer, size);
}

uint64_t vm_load(VmMemory *memory, uint64_t base, Field field) {
    uint64_t buffer;
    Cursor bytes = vm_read(memory, base + field.offset, &buffer, MIN(field.size_bytes, sizeof buffer));

    return cursor_unsigned(&bytes, bytes.size);
}

uint64_t vm_load_word(VmMemory *memory, uint64_t address) {
    return vm_load(memory, address, (Field){0, sizeof(uint64_t)});
}

const char *vm_read_string(VmMemory *memory, uint64_t address, char *buffer, size_t size) {
    buffer[size - 1] = '\0';
    for (size_t n_done = 0; n_done < size - 1;) {
        size_t n_taken = MIN(size - 1 - n_done, VM_BLOCK_BYTES - (address + n_done) % VM_BLOCK_BYTES);

        if (vm_read(memory, address + n_done, buffer + n_done, n_taken).failed)
            *buffer = '\0';
        if (!*buffer || memchr(buffer + n_done, '\0', n_taken))
            break;
        n_done += n_taken;
    }
    return buffer;
}
