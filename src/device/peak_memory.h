// The most memory that this process has held at once, mapped files included.
#pragma once

typedef struct pt_peak_memory {
    double stale_bytes; // An earlier peak that the system would not forget.
} pt_peak_memory;

// Forgets the peak so far.
pt_peak_memory pt_peak_memory_restart(void);

// NAN when it is unknown, or hidden by a stale one.
double pt_peak_memory_bytes(pt_peak_memory since);
