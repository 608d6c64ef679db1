"""The ACARS paper's denoising: four levels of db4, with the details soft-thresholded."""

import numpy as np
import pywt

LEVELS = 4


def denoised(samples):
    """I and Q apart. The paper gives no threshold, so it is Donoho's universal one."""
    parts = np.stack([samples.real, samples.imag])
    coarse, *details = pywt.wavedec(parts, "db4", level=LEVELS)
    noise = np.median(abs(details[-1])) / 0.6745
    threshold = noise * np.sqrt(2 * np.log(len(samples)))
    kept = [pywt.threshold(detail, threshold, "soft") for detail in details]
    real, imag = pywt.waverec([coarse, *kept], "db4")[:, : len(samples)]
    return (real + 1j * imag).astype(np.complex64)
