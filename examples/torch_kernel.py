"""Sends a torch tensor through a kernel of our own, on whichever stream torch is using."""

import culean
import torch  # type: ignore[import-not-found, unused-ignore]

SOURCE = """
extern "C" __global__ void swish(const float *x, float *y, float beta, size_t n) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = x[i] / (1 + expf(-beta * x[i]));
}
"""


def main() -> None:
    swish = culean.compile(SOURCE).kernel("swish", "x: *f32[n], y: *f32[n], beta: f32, n: u64")
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.randn(1000, 1000, device="cuda")
        y = torch.empty_like(x)
        swish((x.numel() + 255) // 256, 256, x, y, 1.5, x.numel())
        torch.testing.assert_close(y, x * torch.sigmoid(1.5 * x))
    print("The kernel agrees with torch.")

    for mistake in (x.cpu(), x.half(), x.T):
        try:
            swish(1, 256, mistake, y, 1.5, 256)
        except (TypeError, ValueError) as error:
            print(f"Refused: {error}")


if __name__ == "__main__":
    main()
