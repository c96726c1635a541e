"""One single-threaded senko worker. It prints the seconds of audio, and the seconds taken once its models were loaded.

    PEER_PYTHON benchmarks/senko_peer.py CALL...

It needs an environment of its own: pip install senko==0.2.2 kaldi-native-fbank soxr soundfile
"""

import sys
import time

import kaldi_native_fbank
import numpy as np
import senko
import soundfile
import soxr
import torch

RATE, BANDS = 16000, 80


class PortableDiarizer(senko.Diarizer):
    """senko's own filterbank needs AVX-512."""

    def _set_torch_num_threads(self, num=None):
        torch.set_num_threads(1)

    def _extract_fbank_features(self, audio_source, subsegments, **_):
        settings = kaldi_native_fbank.FbankOptions()
        settings.mel_opts.num_bins = BANDS
        settings.frame_opts.dither = 0
        extractor = kaldi_native_fbank.OnlineFbank(settings)
        extractor.accept_waveform(RATE, audio_source)
        fbank = np.array(list(map(extractor.get_frame, range(extractor.num_frames_ready))))
        windows = [
            fbank[first : last - 2] for first, last in np.rint(np.multiply(subsegments, 100)).astype(int).clip(0)
        ]
        lengths = np.array(list(map(len, windows)))
        centred = np.vstack([window - window.mean(axis=0) for window in windows])
        return centred.ravel(), lengths, BANDS * np.append(0, lengths.cumsum()[:-1]), BANDS


def main():
    torch.set_num_threads(1)
    diarizer = PortableDiarizer(device="cpu", warmup=False)
    diarizer.spectral_cluster.mer_cos, diarizer.spectral_cluster.cluster.k = None, 2  # it is told that there are two
    began, seconds = time.perf_counter(), 0
    for path in sys.argv[1:]:
        samples, rate = soundfile.read(path, dtype="float32")
        diarizer.diarize_samples(soxr.resample(samples, rate, RATE).clip(-1, 1), RATE)
        seconds += len(samples) / rate
    print(seconds, time.perf_counter() - began)


if __name__ == "__main__":
    main()
