// The rows of explain(): after the user's own keys come these, and the columns are its two.
#pragma once

typedef enum {
    PIECE_BUCKET,   // the least latency of the events that the row is from
    PIECE_SHARE,    // own, queue or meanwhile
    PIECE_ACTIVITY, // running, runnable, throttled, blocked or unknown
    PIECE_ON,       // if it was blocked
    PIECE_OBJECT,
    PIECE_HOLDER,
    PIECE_HOLDER_PID,
    PIECE_FUNCTION, // of the stack, the one to name
    PIECE_STACK,
    PIECE_KEY_COUNT,
} PieceKey;

// Each event counts in one of its rows.
typedef enum { PIECE_TIME, PIECE_EVENTS, PIECE_COLUMN_COUNT } PieceColumn;
