// A program's own account of what each of its functions allocated, and of what it never freed.
#pragma once

#include <string.h>

#include "../workload.h"

// Each has a frame of its own, and its calls are all made.
#define SITE __attribute__((noipa, optimize("no-optimize-sibling-calls"))) static

enum { MAX_SITES = 64 };

typedef struct {
    const char *site;
    long count, bytes, freed_bytes;
} Account;

typedef struct {
    char *at;
    long bytes;
    Account *account;
} Held;

static Account accounts[MAX_SITES];

static inline Account *account_of(const char *site) {
    for (Account *account = accounts;; account++) {
        const char *known = NULL;
        if (__atomic_compare_exchange_n(&account->site, &known, site, 0, __ATOMIC_SEQ_CST,
                                        __ATOMIC_SEQ_CST) ||
            known == site)
            return account;
    }
}

__attribute__((noipa)) static Held enter(const char *site, void *at, long bytes) {
    if (!at || at == (void *)-1)
        err(1, "%s", site);
    Held held = {(char *)at, bytes, account_of(site)};
    __atomic_fetch_add(&held.account->count, 1, __ATOMIC_RELAXED);
    __atomic_fetch_add(&held.account->bytes, bytes, __ATOMIC_RELAXED);
    return held;
}

#define GOT(at, bytes) enter(__func__, at, bytes)

// Returns the address, for the call that frees it.
static inline char *give_up_part(Held held, long offset, long bytes) {
    __atomic_fetch_add(&held.account->freed_bytes, bytes, __ATOMIC_RELAXED);
    return held.at + offset;
}

static inline char *give_up(Held held) {
    return give_up_part(held, 0, held.bytes);
}

static inline void report_accounts(void) {
    for (const Account *account = accounts; account->site; account++)
        report("{\"site\": \"%s\", \"count\": %ld, \"bytes\": %ld, \"live\": %ld}", account->site,
               account->count, account->bytes, account->bytes - account->freed_bytes);
}
