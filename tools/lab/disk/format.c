// The least ext4 that holds a few files: one block group, no journal, and one extent for each file.
// The offsets are those of the kernel's Documentation/filesystems/ext4.
#include <string.h>
#include <sys/stat.h>

#include "tools/lab/disk/disk.h"

enum { SUPER_BLOCK, GROUP_TABLE, BLOCK_BITMAP, INODE_BITMAP, INODE_TABLE, ROOT_FOLDER, FIRST_DATA };
enum { ROOT_INODE = 2, FIRST_INODE = 11, INODE_SIZE = 256, INODES = DISK_BLOCK_SIZE / INODE_SIZE };
enum { BLOCKS = DISK_SIZE / DISK_BLOCK_SIZE, BITMAP_BITS = 8 * DISK_BLOCK_SIZE };
enum { FEATURE_EXTENTS = 0x40, INODE_HAS_EXTENTS = 0x80000, NAME_OFFSET = 8 };

typedef struct {
    uint16_t offset, size;
    uint32_t value;
} HeaderField;

static void put_fields(uint8_t *record, const HeaderField *fields, size_t count) {
    for (const HeaderField *field = fields; field < fields + count; field++)
        for (unsigned i = 0; i < field->size; i++)
            record[field->offset + i] = (uint8_t)(field->value >> 8 * i);
}

static uint8_t *block_at(uint8_t *image, size_t number) {
    return image + number * DISK_BLOCK_SIZE;
}

// The bits past the last thing that exists are set too.
static void put_bitmap(uint8_t *bitmap, uint32_t used, uint32_t total) {
    for (uint32_t bit = 0; bit < BITMAP_BITS; bit++)
        if (bit < used || bit >= total)
            bitmap[bit / 8] |= (uint8_t)(1U << bit % 8);
}

static void put_inode(uint8_t *image, uint32_t number, uint32_t mode, uint32_t first_block,
                      uint32_t blocks) {
    const HeaderField fields[] = {
        {0x00, 2, mode},
        {0x04, 4, blocks * DISK_BLOCK_SIZE},
        {0x1a, 2, S_ISDIR(mode) ? 2 : 1},            // links
        {0x1c, 4, blocks * (DISK_BLOCK_SIZE / 512)}, // sectors
        {0x20, 4, INODE_HAS_EXTENTS},
        {0x28, 2, 0xf30a}, // the magic number of a tree of extents
        {0x2a, 2, 1},      // how many it has
        {0x2c, 2, 4},      // and has room for
        {0x38, 2, blocks},
        {0x3c, 4, first_block},
    };
    put_fields(block_at(image, INODE_TABLE) + (size_t)(number - 1) * INODE_SIZE, fields,
               COUNT_OF(fields));
}

// Returns where the next goes. The last entry of a folder reaches to the end of its block.
static uint32_t put_entry(uint8_t *image, uint32_t offset, bool is_last, uint32_t inode,
                          const char *name) {
    uint32_t length = (uint32_t)strlen(name);
    uint32_t size =
        is_last ? DISK_BLOCK_SIZE - offset : NAME_OFFSET + (uint32_t)round_up(length, 4);
    const HeaderField fields[] = {{0, 4, inode}, {4, 2, size}, {6, 2, length}};
    uint8_t *entry = block_at(image, ROOT_FOLDER) + offset;
    put_fields(entry, fields, COUNT_OF(fields));
    memcpy(entry + NAME_OFFSET, name, length + 1);
    return offset + size;
}

static void put_summaries(uint8_t *image, uint32_t used_blocks, uint32_t used_inodes) {
    const HeaderField super[] = {
        {0x00, 4, INODES},
        {0x04, 4, BLOCKS},
        {0x0c, 4, BLOCKS - used_blocks},
        {0x10, 4, INODES - used_inodes},
        {0x18, 4, 2},           // blocks are 1 KiB times 2 to this power
        {0x1c, 4, 2},           // and so are clusters
        {0x20, 4, BITMAP_BITS}, // blocks in a group
        {0x24, 4, BITMAP_BITS}, // clusters in a group
        {0x28, 4, INODES},      // inodes in a group
        {0x36, 2, UINT16_MAX},  // no number of mounts calls for a check
        {0x38, 2, 0xef53},      // the magic number
        {0x3a, 2, 1},           // cleanly unmounted
        {0x3c, 2, 1},           // carry on after an error
        {0x4c, 4, 1},           // the revision
        {0x54, 4, FIRST_INODE},
        {0x58, 2, INODE_SIZE},
        {0x60, 4, FEATURE_EXTENTS},
    };
    const HeaderField group[] = {
        {0x00, 4, BLOCK_BITMAP},         {0x04, 4, INODE_BITMAP},         {0x08, 4, INODE_TABLE},
        {0x0c, 2, BLOCKS - used_blocks}, {0x0e, 2, INODES - used_inodes}, {0x10, 2, 1}, // folders
    };
    put_fields(block_at(image, SUPER_BLOCK) + 1024, super, COUNT_OF(super));
    put_fields(block_at(image, GROUP_TABLE), group, COUNT_OF(group));
    put_bitmap(block_at(image, BLOCK_BITMAP), used_blocks, BLOCKS);
    put_bitmap(block_at(image, INODE_BITMAP), used_inodes, INODES);
}

void disk_format(uint8_t *image, const DiskFile *files) {
    uint32_t count = 0, next_block = FIRST_DATA;
    while (count < DISK_MAX_FILES && files[count].name)
        count++;
    put_inode(image, ROOT_INODE, S_IFDIR | 0700, ROOT_FOLDER, 1);
    uint32_t entry = put_entry(image, 0, false, ROOT_INODE, ".");
    entry = put_entry(image, entry, !count, ROOT_INODE, "..");
    for (uint32_t i = 0; i < count; i++) {
        uint32_t blocks = files[i].size / DISK_BLOCK_SIZE;
        put_inode(image, FIRST_INODE + i, S_IFREG | 0600, next_block, blocks);
        entry = put_entry(image, entry, i + 1 == count, FIRST_INODE + i, files[i].name);
        next_block += blocks;
    }
    put_summaries(image, next_block, FIRST_INODE - 1 + count);
}
