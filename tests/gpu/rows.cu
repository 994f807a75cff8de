// Copies and fills of rows with gaps between them, and copies of which one side is no pointer.
#include "scenario.cuh"

constexpr size_t PITCH = 64, HEIGHT = 40;

static cudaStream_t new_stream() {
    cudaStream_t stream;
    EXPECT_OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static char *pinned_image() {
    char *memory;
    EXPECT_OK(cudaMallocHost(&memory, PITCH * HEIGHT));
    return (char *)memset(memory, 0, PITCH * HEIGHT);
}

static cudaError_t copy_columns(char *to, const char *from, size_t width, cudaStream_t stream) {
    return cudaMemcpy2DAsync(to, PITCH, from, PITCH, width, HEIGHT, cudaMemcpyDefault, stream);
}

// says: byte 655
SCENARIO(rows_of_two_streams_share_a_column) {
    char *image = zeroed<char>(PITCH * 2 * HEIGHT), *host = pinned_image();
    char *corner = image + 10 * PITCH + (fixed ? 16 : 15);
    EXPECT_OK(copy_columns(host, image, 16, new_stream()));
    cudaMemset2DAsync(corner, PITCH, 1, 48, HEIGHT, new_stream()); // expect: stream-race
}

// says: byte 1290
SCENARIO(rows_hold_what_the_host_writes) {
    char *host = pinned_image(), *image = unwritten<char>(PITCH * HEIGHT);
    EXPECT_OK(copy_columns(image, host, 11, new_stream()));
    *(volatile char *)(host + 20 * PITCH + (fixed ? 11 : 10)) = 1; // expect: stream-race
}

SCENARIO(rows_of_a_box_are_read_too_early) {
    char *host = pinned_image(), *image = zeroed<char>(PITCH * HEIGHT);
    cudaMemcpy3DParms box = {};
    box.srcPtr = {image, PITCH, PITCH, 10}, box.dstPtr = {host, PITCH, PITCH, 10};
    box.dstPos = {8, 0, 1}, box.extent = {8, 10, 3}, box.kind = cudaMemcpyDefault;
    cudaMemcpy3DAsync(&box, new_stream());                                // cite
    EXPECT(*(volatile char *)(host + (fixed ? 9 : 39) * PITCH + 8) == 0); // expect: stream-race
}

SCENARIO(rows_that_nothing_wrote_are_downloaded) {
    char *image, host[PITCH * HEIGHT];
    size_t pitch;
    EXPECT_OK(cudaMallocPitch(&image, &pitch, PITCH, HEIGHT));
    if (fixed) EXPECT_OK(cudaMemset2D(image, pitch, 0, PITCH, HEIGHT));
    auto kind = cudaMemcpyDeviceToHost;
    cudaMemcpy2D(host, PITCH, image, pitch, PITCH, HEIGHT, kind); // expect: uninitialized-read
}

SCENARIO(rows_copied_elsewhere_excuse_nothing) {
    char *image = unwritten<char>(PITCH * HEIGHT), *other = unwritten<char>(PITCH);
    char host[PITCH * HEIGHT] = {};
    EXPECT_OK(cudaMemcpy2D(image, PITCH, host, PITCH, 32, HEIGHT, cudaMemcpyHostToDevice));
    cudaMemcpy(host, fixed ? image : other, 32, cudaMemcpyDefault); // expect: uninitialized-read
}

SCENARIO(rows_written_one_by_one) {
    char *image, host[PITCH * HEIGHT];
    size_t pitch;
    EXPECT_OK(cudaMallocPitch(&image, &pitch, PITCH, HEIGHT));
    for (size_t row = 0; row < HEIGHT; row++) EXPECT_OK(cudaMemset(image + row * pitch, 0, PITCH));
    EXPECT_OK(cudaMemcpy2D(host, PITCH, image, pitch, PITCH, HEIGHT, cudaMemcpyDeviceToHost));
}

__device__ int settings[4];

SCENARIO(source_of_a_symbol_is_refilled) {
    char *host = pinned_image();
    cudaStream_t stream = new_stream();
    cudaMemcpyToSymbolAsync(settings, host, 16, 0, cudaMemcpyDefault, stream); // cite
    if (fixed) EXPECT_OK(cudaStreamSynchronize(stream));
    host[15] = 1; // expect: stream-race
}

SCENARIO(download_of_an_array_is_read_too_early) {
    char *host = pinned_image();
    cudaArray_t array;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<char>();
    EXPECT_OK(cudaMallocArray(&array, &format, 16, HEIGHT));
    EXPECT_OK(cudaMemcpy2DToArrayAsync(array, 0, 0, host, PITCH, 16, HEIGHT, cudaMemcpyDefault));
    cudaMemcpy2DFromArrayAsync(host, PITCH, array, 0, 0, 16, HEIGHT, cudaMemcpyDefault); // cite
    if (fixed) EXPECT_OK(cudaDeviceSynchronize());
    EXPECT(host[PITCH] == 0); // expect: stream-race
}
