#pragma once

// Seconds on a monotonic clock.
double pt_now(void);

// The time that all threads of this process have run for.
double pt_processor_seconds(void);
