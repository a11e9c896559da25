// Stands in for libamdhip64. It runs no kernel, and prints each call that a test may care about.
// STUB_DEVICES lists target IDs between commas. Stream 13 is always being captured.
typedef unsigned long size_t;
int dprintf(int, const char*, ...), sprintf(char*, const char*, ...), atoi(const char*);
char* getenv(const char*);
void *malloc(size_t), *memcpy(void*, const void*, size_t);
size_t strcspn(const char*, const char*);

#define LOG(format, ...) return dprintf(2, "%s " format "\n", __func__, __VA_ARGS__), 0

static int current;

static const char* target_of(int device) {
  const char* name = getenv("STUB_DEVICES");
  for (; device && *name; ++name) device -= *name == ',';
  return name;
}

int hipInit(int flags) { return *target_of(0) ? 0 : 100; }
int hipRuntimeGetVersion(int* version) { return *version = atoi(getenv("STUB_VERSION")), 0; }
int hipGetLastError(void) { return 0; }
const char* hipGetErrorName(int status) { return "hipErrorLaunchFailure"; }
int hipGetDeviceCount(int* count) {
  for (*count = 0; *target_of(*count);) ++*count;
  return 0;
}
int hipDeviceGetName(char* name, int size, int device) { return sprintf(name, "Stub"), 0; }
int hipDeviceGetPCIBusId(char* id, int size, int device) {
  return sprintf(id, "0000:%02x:00.0", device + 1), 0;
}
int hipGetDevicePropertiesR0600(char* properties, int device) {
  return memcpy(properties + 1160, target_of(device), strcspn(target_of(device), ",")), 0;
}
int hipDeviceGetAttribute(int* value, int attribute, int device) { return *value = 8, 0; }
int hipGetDevice(int* device) { return *device = current, 0; }
int hipSetDevice(int device) { return current = device, 0; }
int hipThreadExchangeStreamCaptureMode(int* mode) { return 0; }
int hipStreamIsCapturing(size_t stream, int* status) { return *status = stream == 13, 0; }
int hipModuleGetFunction(void** function, void* module, const char* name) {
  return *function = module, 0;
}

int hipModuleLoadData(const void** module, const unsigned char* code) {
  *module = code;
  LOG("device=%d machine=%d", current, code[48]);
}
int hipModuleLaunchKernel(void* function, int grid, int y, int z, int block, int height, int depth,
                          int lds, size_t stream) {
  if (!grid || getenv("STUB_FAILS")) return 719;
  LOG("device=%d stream=%lu grid=%d block=%d", current, stream, grid, block);
}
// Nothing is really freed, so that an address names one allocation.
int hipMallocAsync(void** address, size_t size, size_t stream) {
  *address = malloc(size);
  LOG("stream=%lu address=%lu", stream, *address);
}
int hipFreeAsync(void* address, size_t stream) { LOG("stream=%lu address=%lu", stream, address); }
int hipMemcpyHtoDAsync(void* to, void* from, size_t size, size_t stream) {
  memcpy(to, from, size);
  LOG("stream=%lu", stream);
}
int hipMemcpyDtoHAsync(void* to, void* from, size_t size, size_t stream) {
  memcpy(to, from, size);
  LOG("stream=%lu", stream);
}
int hipStreamSynchronize(size_t stream) { LOG("stream=%lu", stream); }
int hipDeviceSynchronize(void) { LOG("device=%d", current); }
