/* Brings a recording up to date for one submission. */
#ifndef CULEAN_REFRESH_H
#define CULEAN_REFRESH_H

#include "launch/batch/recording.h"

/* Reads again what may have changed, and with `reads_slots` each Slot. `launch` has been started, with the batch's
   stream if it has one. It gets the streams, the device, the leader's arguments and the tensors that are written.
   Returns 0 or -1. */
int cl_refresh(cl_recording *recording, cl_launch *launch, bool reads_slots);

#endif
