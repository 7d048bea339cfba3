/* What error messages need to know about the loaded nvJitLink. */
#include "nvjitlink_special.h"

void cl_nvjitlink_version(char *text, size_t size) {
    unsigned major, minor;
    __auto_type get = CL_FIND(nvjitlink, nvJitLinkVersion);
    if (get && get(&major, &minor) == NVJITLINK_SUCCESS)
        PyOS_snprintf(text, size, "%u.%u", major, minor);
}
