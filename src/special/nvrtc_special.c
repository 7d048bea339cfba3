/* What error messages need to know about the loaded NVRTC. */
#include "nvrtc_special.h"

void cl_nvrtc_version(char *text, size_t size) {
    int major, minor;
    __auto_type get = CL_FIND(nvrtc, nvrtcVersion);
    if (get && get(&major, &minor) == NVRTC_SUCCESS)
        PyOS_snprintf(text, size, "%d.%d", major, minor);
}
