"""Train the segmenter, which finds speech, overlap and changes of voice, and gives every frame a voice vector.

    torchrun --standalone --nproc-per-node CORES recipes/train_segmenter.py train DATA CHECKPOINT [--steps 2000]
    python recipes/train_segmenter.py export CHECKPOINT

DATA is as for fit_diarizers.py, with the output of make_music.py in tunes/ and pyannote-segmentation-3.0.onnx. It needs
PyTorch, soundfile, soxr, SciPy and ONNX Runtime, but not earmark, and 7 GB for each process. `export` writes
src/earmark/data/segmenter.onnx.
"""

import argparse
import os
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from bank import HOP, gather, speech_chances, without_pauses
from mixing import Mixer, Plans
from torch import nn
from torch.nn import functional

TARGET = Path(__file__).parents[1] / "src/earmark/data/segmenter.onnx"
STEP = 2 * HOP  # samples between spectra. The window is twice as long, which resolves a low voice's harmonics
BINS = np.arange(4, 148)  # 100 to 3,700 Hz
POWER_FLOOR = 2e-6
DIMENSIONS = 64
LEARNING_RATE, MOMENTUM, WEIGHT_DECAY = 2e-3, 0.92, 0.05
LOSS_SHARES, REPORT_STEPS = (1, 1.5, 1.2, 0.04, 0.04), 100
CHANGE_STEPS = 5  # a change of voice is marked for so long
COSINE_SCALE, COSINE_MARGIN = 14, 0.1


def layer(kind, *arguments, **options):
    convolution = kind(*arguments, bias=False, **options)
    norm = nn.BatchNorm2d if kind is nn.Conv2d else nn.BatchNorm1d
    return nn.Sequential(convolution, norm(convolution.out_channels), nn.ReLU())


class Segmenter(nn.Module):
    """Convolutions on a spectrogram, at 25 frames a second. Only the three decisions pass through the LSTM.

    So a voice vector depends on a third of a second either way, and not on who else is near.
    """

    def __init__(self, width=160, maps=32, memory=64):
        super().__init__()
        waves = np.hanning(2 * STEP) * np.exp(1j * np.pi * np.outer(BINS, np.arange(2 * STEP)) / STEP)
        fourier = np.vstack([waves.real, waves.imag]).reshape(-1, 2, STEP).transpose(0, 2, 1)
        self.register_buffer("fourier", torch.tensor(fourier, dtype=torch.float32), persistent=False)
        self.patterns = nn.Sequential(
            layer(nn.Conv2d, 1, maps, (12, 4), (4, 2), (4, 1)),
            layer(nn.Conv2d, maps, maps, 3, (2, 1), 1),
            layer(nn.Conv2d, maps, maps, 3, (2, 1), 1),
        )
        self.spectrum = nn.Conv1d(len(BINS), width // 2, 2, 2)
        self.joined = layer(nn.Conv1d, maps * len(BINS) // 16 + width // 2, width, 1)
        self.blocks = nn.ModuleList(layer(nn.Conv1d, width, width, 3, padding=n, dilation=n) for n in (1, 2, 3, 1))
        self.traits, self.voice = layer(nn.Conv1d, width, 2 * width, 1), nn.Conv1d(2 * width, DIMENSIONS, 1)
        self.context = nn.LSTM(width + DIMENSIONS, memory, 2, batch_first=True, bidirectional=True)
        self.decisions = nn.Sequential(layer(nn.Conv1d, width + 2 * memory, 96, 1), nn.Conv1d(96, 6, 1))

    def forward(self, samples):
        """From (window, sample): the log odds as (window, step, decision), and the voice vectors."""
        with torch.autocast(samples.device.type, enabled=False):
            steps = functional.pad(samples, (HOP, HOP)).unflatten(1, (-1, STEP)).transpose(1, 2)
            real, imaginary = functional.conv1d(steps, self.fourier).split(len(BINS), dim=1)
            spectrogram = (torch.log(real * real + imaginary * imaginary + POWER_FLOOR) + 6) / 4
        x = self.joined(torch.cat([self.patterns(spectrogram[:, None]).flatten(1, 2), self.spectrum(spectrogram)], 1))
        for block in self.blocks:
            x = x + block(x)
        voices = self.voice(self.traits(x))
        with torch.autocast(samples.device.type, enabled=False):
            context = self.context(torch.cat([x, voices], 1).float().transpose(1, 2))[0].transpose(1, 2)
        odds = self.decisions(torch.cat([x, context], 1)).transpose(1, 2).reshape(samples.shape[0], -1, 3)
        return odds, voices.transpose(1, 2)


def decision_targets(truth):
    """(window, step, decision): speech, overlap, and whether a voice follows another's."""
    count, steps = truth.sum(dim=1), torch.arange(truth.shape[2], device=truth.device)
    last_alone = torch.where(count == 1, steps, -1).cummax(dim=1).values
    who = truth.byte().argmax(dim=1).gather(1, last_alone.clip(0))
    changes = functional.pad((who.diff(dim=1) != 0) & (last_alone[:, :-1] >= 0), (1, 0)).float()
    changes = functional.max_pool1d(changes, 2 * CHANGE_STEPS - 1, 1, CHANGE_STEPS - 1)
    return functional.avg_pool1d(torch.stack([count > 0, count > 1, changes], 1).float(), 2).transpose(1, 2)


def margin_loss(cosines, right, weights):
    logits = COSINE_SCALE * (cosines - COSINE_MARGIN * functional.one_hot(right, cosines.shape[-1]))
    losses = functional.cross_entropy(logits.flatten(0, -2), right.flatten(), reduction="none")
    return losses @ weights.flatten() / weights.sum()


def voice_loss(voices, alone, numbers, span):
    """Each `span` of a side's frames should be nearer to that voice in other windows than to any other voice."""
    sums = torch.einsum("wscf,wcfd->wscd", alone.unflatten(2, (-1, span)), voices.unflatten(1, (-1, span)))
    weights, sides = alone.unflatten(2, (-1, span)).sum(dim=3), sums.sum(dim=2)
    members = functional.one_hot(numbers, len(voices)).float()
    centres, frames = torch.einsum("wsv,wsd->vd", members, sides), torch.einsum("wsv,wsc->v", members, weights)
    queries = functional.normalize(sums, dim=3)
    own = (queries * functional.normalize(centres[numbers] - sides, dim=2)[:, :, None]).sum(dim=3, keepdim=True)
    cosines = torch.where(members[:, :, None] > 0, own, queries @ functional.normalize(centres, dim=1).T)
    heard_elsewhere = frames[numbers] - weights.sum(dim=2) > 25
    return margin_loss(cosines, numbers[..., None].expand_as(weights), weights * heard_elsewhere[..., None])


def losses(segmenter, samples, plan):
    """Those of the three decisions, and those of the voice vectors over a short and a long span."""
    with torch.autocast(samples.device.type, torch.bfloat16, enabled=samples.is_cuda):
        outputs = segmenter(samples)
    (odds, voices), truth = (own.float() for own in outputs), plan["truth"]
    decisions = functional.binary_cross_entropy_with_logits(odds, decision_targets(truth), reduction="none")
    alone = functional.avg_pool1d((truth & (truth.sum(dim=1, keepdim=True) == 1)).float(), 4)
    return torch.stack([*decisions.mean(dim=(0, 1)), *(voice_loss(voices, alone, plan["numbers"], n) for n in (8, 40))])


@torch.no_grad()
def muon_step(weights, momentum, rate):
    """Jordan et al.'s Muon, which steps along the orthogonalised momentum. PyTorch's own takes no convolutions."""
    step = weights.grad.lerp(momentum.lerp_(weights.grad, 1 - MOMENTUM), MOMENTUM).flatten(1)
    step /= step.norm() + 1e-9
    for _ in range(5):  # Newton-Schulz
        gram = step @ step.T
        step = 3.4445 * step + (2.0315 * gram @ gram - 4.775 * gram) @ step
    weights.mul_(1 - rate * WEIGHT_DECAY).sub_(step.reshape(weights.shape), alpha=0.2 * rate * max(step.shape) ** 0.5)


def train(sources, bank, checkpoint, steps, groups):
    """It goes on from `checkpoint`, if that exists."""
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    torch.set_flush_denormal(True)
    torch.distributed.init_process_group("gloo")
    torch.manual_seed(steps + (rank := torch.distributed.get_rank()))
    mixer, segmenter = Mixer(bank, device), Segmenter().to(device)
    if checkpoint.exists():
        segmenter.load_state_dict(torch.load(checkpoint, device))
    segmenter.patterns.to(memory_format=torch.channels_last)
    momenta = {own: torch.zeros_like(own) for own in segmenter.parameters() if min(len(own), own[0].numel()) > 16}
    adam = torch.optim.AdamW([own for own in segmenter.parameters() if own not in momenta], betas=(0.9, 0.98))
    planners = 0 if device.type == "cpu" else os.cpu_count() - 2
    plans = torch.utils.data.DataLoader(Plans(sources, groups), None, num_workers=planners)
    shared, shares, total = nn.parallel.DistributedDataParallel(segmenter), torch.tensor(LOSS_SHARES, device=device), 0
    for step, planned in enumerate(islice(plans, steps), 1):
        rate = adam.param_groups[0]["lr"] = LEARNING_RATE * min(step / 30, 1 - step / steps)
        plan = {name: values.to(device) for name, values in planned.items()}
        parts = losses(shared, mixer(plan), plan)
        segmenter.zero_grad()
        (parts @ shares).backward()
        nn.utils.clip_grad_norm_(segmenter.parameters(), 1)
        adam.step()
        for weights, momentum in momenta.items():
            muon_step(weights, momentum, rate)
        total += parts.detach() / REPORT_STEPS
        if step % REPORT_STEPS == 0 and rank == 0:
            print(f"Step {step}:", total.cpu().numpy().round(3), flush=True)
            torch.save(segmenter.state_dict(), checkpoint)
            total = 0


class Exported(nn.Module):
    """One output, as earmark's networks have: for each frame, the log odds of its two steps and then its voice."""

    def __init__(self, segmenter):
        super().__init__()
        self.segmenter = segmenter

    def forward(self, samples):
        odds, voices = self.segmenter(samples)
        return torch.cat([odds.reshape(samples.shape[0], -1, 6), voices], 2)


def export(checkpoint, target=TARGET):
    (segmenter := Segmenter()).load_state_dict(torch.load(checkpoint, "cpu"))
    names = {
        "input_names": ["samples"],
        "output_names": ["frames"],
        "dynamic_axes": {"samples": [0, 1], "frames": [0, 1]},
    }
    torch.onnx.export(Exported(segmenter).eval(), (torch.zeros(1, 100 * STEP),), target, dynamo=False, **names)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["train", "export"])
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--groups", type=int, default=2, help="of six windows, in each step")
    given = parser.parse_args()
    if given.action == "train":
        (data, checkpoint), (sources, bank) = given.paths, gather(given.paths[0])
        chances = speech_chances(data / "pyannote-segmentation-3.0.onnx", sources, bank)
        train(*without_pauses(sources, bank, chances), checkpoint, given.steps, given.groups)
    else:
        export(*given.paths)


if __name__ == "__main__":
    main()
