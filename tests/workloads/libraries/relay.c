// Ends by jumping into another library.
long sleep_and_give(long result);

long relay(long round) {
    return sleep_and_give(round);
}
