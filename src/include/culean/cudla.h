/* cuDLA 1.5's names, values and layouts, as far as cuda-bindings has them. Its own header exists only for aarch64. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum {
    cudlaSuccess,
    cudlaErrorInvalidParam,
    cudlaErrorOutOfResources,
    cudlaErrorCreationFailed,
    cudlaErrorInvalidAddress,
    cudlaErrorOs,
    cudlaErrorCuda,
    cudlaErrorUmd,
    cudlaErrorInvalidDevice,
    cudlaErrorInvalidAttribute,
    cudlaErrorIncompatibleDlaSWVersion,
    cudlaErrorMemoryRegistered,
    cudlaErrorInvalidModule,
    cudlaErrorUnsupportedOperation,
    cudlaErrorNvSci,
    cudlaErrorDriverNotFound,
    cudlaErrorDlaErrInvalidInput = (1 << 30) + 1,
    cudlaErrorDlaErrInvalidPreAction,
    cudlaErrorDlaErrNoMem,
    cudlaErrorDlaErrProcessorBusy,
    cudlaErrorDlaErrTaskStatusMismatch,
    cudlaErrorDlaErrEngineTimeout,
    cudlaErrorDlaErrDataMismatch,
    cudlaErrorUnknown = INT32_MAX,
} cudlaStatus;

/* ---- Devices ---- */

typedef struct cudlaDevHandle_t *cudlaDevHandle;
typedef enum { CUDLA_CUDA_DLA, CUDLA_STANDALONE } cudlaMode;
typedef enum { CUDLA_UNIFIED_ADDRESSING, CUDLA_DEVICE_VERSION } cudlaDevAttributeType;
typedef enum {
    CUDLA_SCRATCH_MEMORY_DEFAULT,
    CUDLA_SCRATCH_MEMORY_SHARED_STATIC = 2,
    CUDLA_SCRATCH_MEMORY_CONFIG_MAX = INT32_MAX,
} cudlaScratchMemoryConfig;

typedef union {
    uint8_t unifiedAddressingSupported;
    uint32_t deviceVersion;
} cudlaDevAttribute;

cudlaStatus cudlaGetVersion(uint64_t *const version);
cudlaStatus cudlaDeviceGetCount(uint64_t *const pNumDevices);
cudlaStatus cudlaCreateDevice(const uint64_t device, cudlaDevHandle *const devHandle, const uint32_t flags);
cudlaStatus cudlaDestroyDevice(const cudlaDevHandle devHandle);
cudlaStatus cudlaDeviceGetAttribute(const cudlaDevHandle devHandle, const cudlaDevAttributeType attrib,
                                    cudlaDevAttribute *const pAttribute);
cudlaStatus cudlaGetLastError(const cudlaDevHandle devHandle);

/* ---- Memory ---- */

typedef enum { CUDLA_READ_WRITE_PERM, CUDLA_READ_ONLY_PERM, CUDLA_TASK_STATISTICS } cudlaAccessPermissionFlags;

typedef struct {
    void *extBufObject;
    unsigned long long size;
} cudlaExternalMemoryHandleDesc_t;
typedef cudlaExternalMemoryHandleDesc_t cudlaExternalMemoryHandleDesc;

cudlaStatus cudlaMemRegister(const cudlaDevHandle devHandle, const uint64_t *const ptr, const size_t size,
                             uint64_t **const devPtr, const uint32_t flags);
cudlaStatus cudlaMemUnregister(const cudlaDevHandle devHandle, const uint64_t *const devPtr);

/* ---- Modules ---- */

typedef struct cudlaModule_t *cudlaModule;
typedef enum { CUDLA_MODULE_DEFAULT, CUDLA_MODULE_ENABLE_FAULT_DIAGNOSTICS } cudlaModuleLoadFlags;
typedef enum {
    CUDLA_NUM_INPUT_TENSORS,
    CUDLA_NUM_OUTPUT_TENSORS,
    CUDLA_INPUT_TENSOR_DESCRIPTORS,
    CUDLA_OUTPUT_TENSOR_DESCRIPTORS,
    CUDLA_NUM_OUTPUT_TASK_STATISTICS,
    CUDLA_OUTPUT_TASK_STATISTICS_DESCRIPTORS,
} cudlaModuleAttributeType;

typedef struct {
    char name[81];
    uint64_t size, n, c, h, w;
    uint8_t dataFormat, dataType, dataCategory, pixelFormat, pixelMapping;
    uint32_t stride[8];
} cudlaModuleTensorDescriptor;

typedef union {
    uint32_t numInputTensors, numOutputTensors;
    cudlaModuleTensorDescriptor *inputTensorDesc, *outputTensorDesc;
} cudlaModuleAttribute;

cudlaStatus cudlaModuleLoadFromMemory(const cudlaDevHandle devHandle, const uint8_t *const pModule,
                                      const size_t moduleSize, cudlaModule *const hModule, const uint32_t flags);
cudlaStatus cudlaModuleUnload(const cudlaModule hModule, const uint32_t flags);
cudlaStatus cudlaModuleGetAttributes(const cudlaModule hModule, const cudlaModuleAttributeType attrType,
                                     cudlaModuleAttribute *const attribute);

/* ---- Tasks ---- */

typedef enum { CUDLA_NVSCISYNC_FENCE = 1, CUDLA_NVSCISYNC_FENCE_SOF } cudlaFenceType;
typedef enum {
    CUDLA_SUBMIT_NOOP = 1,
    CUDLA_SUBMIT_SKIP_LOCK_ACQUIRE = 2,
    CUDLA_SUBMIT_DIAGNOSTICS_TASK = 4,
} cudlaSubmissionFlags;

typedef struct {
    void *extSyncObject;
} cudlaExternalSemaphoreHandleDesc_t;
typedef cudlaExternalSemaphoreHandleDesc_t cudlaExternalSemaphoreHandleDesc;

typedef struct {
    void *fence;
    cudlaFenceType type;
} CudlaFence;

typedef struct {
    CudlaFence *preFences;
    uint32_t numEvents;
} cudlaWaitEvents;

typedef struct {
    uint64_t **devPtrs;
    CudlaFence *eofFences;
    uint32_t numEvents;
} cudlaSignalEvents;

typedef struct {
    cudlaModule moduleHandle;
    uint64_t **outputTensor;
    uint32_t numOutputTensors, numInputTensors;
    uint64_t **inputTensor;
    cudlaWaitEvents *waitEvents;
    cudlaSignalEvents *signalEvents;
} cudlaTask;

cudlaStatus cudlaSubmitTask(const cudlaDevHandle devHandle, const cudlaTask *const ptrToTasks, const uint32_t numTasks,
                            void *const stream, const uint32_t flags);
cudlaStatus cudlaSetTaskTimeoutInMs(const cudlaDevHandle devHandle, const uint32_t timeout);
