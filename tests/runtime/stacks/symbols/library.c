// Built twice, with names of one length, so that the second can take the first one's address.
int NAME(void);

int NAME(void) {
    return 1;
}

int (*const entry)(void) = NAME;
