#pragma once

// Seconds on a monotonic clock.
double pt_now(void);
