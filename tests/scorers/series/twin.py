"""The series kernel in plain numpy, for one column of continuous readings without times.

It has the level and the two local forecasts, the limits of a value, a step and a shift, doubt, and held changes. What
it leaves out (the calendar, cycles, variance, machines' levels) must stay idle on the data that it is given.
"""

import numpy as np

from oddflow.scorers.series import tuning

VALUE, STEP, SHIFT = 0, 1, 3
BRIEF, LONGEST = 60, 500


class Limit:
    """Index 0 is upwards, and 1 downwards."""

    def __init__(self, kind):
        self.kind, self.count, self.mean, self.stretch_end, self.over = kind, 0, 0.0, 0, 0
        self.peak, self.record, self.usual, self.raised = np.zeros((4, 2))
        self.limit, self.peaks = np.full(2, np.inf), [np.zeros(2)] * 8

    def excess(self, miss):
        return abs(miss) / self.limit[int(miss < 0)]

    def learn(self, miss, weight):
        if not np.isnan(miss):
            self.peak = np.maximum(self.peak, [miss, -miss])
            self.count += weight
            size = min(abs(miss), self.limit[int(miss < 0)] / 2)
            self.mean += weight and (size - self.mean) * weight / min(self.count, tuning.MEMORY)

    def review(self, floor, allowance):
        if self.count < 12:
            return
        kind, youth = self.kind, 1 + tuning.YOUTH[self.kind] / self.count
        self.raised, self.over = self.peak if self.over >= tuning.OVER else tuning.RAISED * self.raised, 0
        self.peak = np.where(self.peak > self.record, np.minimum(self.peak, tuning.CLIP * self.limit), self.peak)
        self.record = np.maximum(self.record, self.peak)
        if self.count >= self.stretch_end:
            stretch = min(self.count // 4, tuning.STRETCH)
            self.peaks, self.peak, self.stretch_end = [*self.peaks[1:], self.peak], np.zeros(2), self.count + stretch
            self.usual = np.sort(self.peaks, axis=0)[3]
            self.record *= 1 - tuning.RECORD_FADE * stretch / tuning.STRETCH
        new = np.maximum(tuning.NEW_SIZE[kind] * max(self.mean * youth, floor), tuning.NEW_MARGIN[kind] * self.record)
        large = np.maximum(tuning.LARGE_SIZE[kind] * max(self.mean, floor), tuning.LARGE_MARGIN[kind] * self.usual)
        self.limit = np.maximum(allowance * np.minimum(new, youth * large), 1.2 * self.raised)


class Twin:
    def __init__(self, opening):
        ordered = np.sort(opening)
        self.count, self.last, self.centre, self.recent = len(opening), opening[-1], ordered[4], ordered[4]
        self.noise = self.error = self.floor = (ordered[6] - ordered[1]) / 2
        self.forecasts, self.errors, self.best = np.full(3, self.centre), np.full(3, self.noise), 0
        self.limits = {kind: Limit(kind) for kind in (VALUE, STEP, SHIFT)}
        self.resolution = self.most = np.inf
        self.doubt = self.jump = self.jumped = self.held = self.ended = self.back = 0
        self.smooth = self.scatter = self.size = self.shift_noise = self.widening = 0.0

    def judge(self, value):
        """Return what was expected, and whether the reading is flagged."""
        expected, away = self.forecasts[self.best], value - self.forecasts[0]
        unit = 1 + tuning.LOCAL_SHARE * (max(self.noise, self.floor) / self.error - 1)
        miss, noise = value - expected, unit * self.error
        self.smooth += (np.clip(away, -self.most, self.most) - self.smooth) / tuning.SMOOTHING[0]
        misses = {VALUE: value - self.centre, STEP: miss / unit, SHIFT: self.smooth}
        excess = {kind: self.limits[kind].excess(misses[kind]) for kind in misses}

        pull, is_step = self._follow(value, miss, noise, excess[STEP] > tuning.FAR)
        misses[STEP] = misses[STEP] if is_step else np.nan
        is_flagged = (self.held or excess[SHIFT] >= 1) and self._hold(away, excess[SHIFT], misses)
        misses[VALUE] = np.nan if self.held else misses[VALUE]
        for kind in (VALUE, STEP):
            if not np.isnan(misses[kind]) and excess[kind] > 1:
                self.limits[kind].over += 1
                is_flagged |= self.limits[kind].over <= tuning.OVER

        size = min(abs(miss), tuning.CLIP * noise)
        self._learn(value, value if pull else expected + np.sign(miss) * size, size, pull, away, misses)
        return expected, bool(is_flagged)

    def _follow(self, value, miss, noise, is_far):
        doubt, self.doubt = self.doubt + 1, 0
        if is_far and abs(value - self.recent) < abs(miss) / 3:
            jump, self.jump = self.jump, 0
            was_usual = abs(value - miss - self.centre) < tuning.CLIP * self.limits[VALUE].mean
            return np.inf, was_usual and abs(miss + jump) > abs(miss) / 2
        if not is_far and abs(miss) <= tuning.FAR_NOISE * noise:
            return 1, True
        returns = abs(miss + self.jump) < abs(self.jump) / 3
        if not returns and doubt < tuning.DOUBT:
            self.doubt = doubt
            return 0, True
        self.jump, self.jumped = miss * (is_far and not returns), self.count
        return np.inf, not returns

    def _hold(self, away, excess, misses):
        limit = self.limits[SHIFT]
        if not self.held:
            self.size, self.scatter, self.back = away, 0.0, 0
        self.held += 1
        off = abs(away - self.size)
        if excess < tuning.RELEASE:
            self.back = 3
        elif abs(away) < abs(self.size) / 2 and off > 4 * max(self.shift_noise, self.scatter):
            self.back += 1
        else:
            self.back = 0
            self.scatter += (off - self.scatter) / min(self.held, 8)
            self.size += (away - self.size) / min(self.held, 4 + self.held // 4)
        side = int(self.size < 0)
        is_clean = self.scatter < tuning.STEADY * self.shift_noise and self.widening < tuning.CLEAN
        is_gross = abs(self.size) > max(tuning.GROSS * limit.limit[side], 2 * limit.record[side])
        is_surprising = self.held * tuning.CALM < self.count - self.ended and (is_clean or is_gross)
        is_accepted = not self.back and self.held >= min(LONGEST if is_surprising else BRIEF, limit.count)
        misses[SHIFT] = np.nan
        if is_accepted or self.back >= 3:
            misses[SHIFT], self.smooth, self.held, self.ended = self.size, 0.0, 0, self.count
        if is_accepted:
            limit.raised[side], misses[VALUE] = abs(self.size), np.nan
            self.forecasts[0] += self.size
            self.centre += self.size
        return not self.back

    def _learn(self, value, kept, size, pull, away, misses):
        self.count += 1
        weight = 1 if self.count < 1024 else 4 * (self.count * 0x9E37 % 0x10000 < 0x4000)
        off, most = value - self.forecasts, tuning.CLIP * np.maximum(self.errors, self.floor)
        if weight:
            gains = max(1 / self.count, weight / tuning.ERROR_MEMORY) * np.array([not self.held, 1, 1])
            self.errors += (np.minimum(abs(off), most) - self.errors) * gains
            gain = max(weight * tuning.GAINS[0], 1 / self.count) * (not self.held)
            self.forecasts[0] += np.clip(off[0], -most[0], most[0]) * gain
        self.forecasts[1:] += off[1:] * np.minimum(pull * np.array(tuning.GAINS[2:5:2]), 1)
        self.recent += (kept - self.recent) * tuning.RECENT * (pull <= 1)
        self.noise += (size - self.noise) / tuning.NOISE_MEMORY
        for kind, miss in misses.items():
            self.limits[kind].learn(miss, weight)
        if weight:
            reach = 10 * max(self.limits[VALUE].mean, self.error) * (not self.held)
            self.centre += np.clip(kept - self.centre, -reach, reach) * max(1 / self.count, weight / tuning.MEMORY)
            if not np.isnan(misses[SHIFT]):
                gain = weight / min(self.limits[SHIFT].count, tuning.MEMORY)
                self.shift_noise += (min(abs(away), self.most) - self.shift_noise) * gain
            self.resolution = min(self.resolution, abs(value - self.last))
        self.last = value
        if self.count % (4 if self.count < 64 else 16 if self.count < 1024 else 32) == 0:
            self._review()

    def _review(self):
        self.floor, self.best = tuning.GRAIN * self.resolution, int(self.held > 0)
        for which in (1, 2):
            self.best = which if self.errors[which] < 0.97 * self.errors[self.best] else self.best
        self.error = max(self.errors[self.best], self.floor)
        self.jump *= self.held > 0 or self.count - self.jumped < 2 * tuning.STRETCH
        self.limits[VALUE].review(self.floor, max(self.widening, 1) ** tuning.VALUE_WANDER)
        self.limits[STEP].review(self.floor, 1)
        shift, root = self.limits[SHIFT], np.sqrt(tuning.SMOOTHING[0])
        if not self.held:
            self.shift_noise = max(self.shift_noise, self.floor)
            self.widening = max(1.27 * root * shift.mean / self.shift_noise, 1) ** tuning.WANDER
        self.most = max(2 * shift.limit.max(), 3 * self.shift_noise)
        shift.review(self.floor / root, self.widening)
