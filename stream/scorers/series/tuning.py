"""The constants that decide what is flagged. Sizes are multiples of a series' mean miss, which is 0.8 of a Gaussian's
standard deviation. Spans are in records, and a gain is the share of a miss by which an estimate moves.
"""

FLAGGED = 4.0  # The score of a miss that just reaches its limit, and the default threshold.

# Limits. A miss is flagged if it is new or large, and each takes both a size and a margin.
#   new: a margin over the record, so that a record by a hair is none.
#   large: a margin over the peak of a typical stretch, so that the fifth large drop counts and a common spike does not.
#   youth: limits are twice as wide after this many records, when the mean miss is still a rough guess.
#   width: they are wider by this share for each tenfold of columns, since one of many is more often odd by chance.
NEW_SIZE, NEW_MARGIN, LARGE_SIZE, LARGE_MARGIN, YOUTH, WIDTH = zip(
    (7.0, 1.1, 9.5, 2.5, 20.0, 0.3),  # Value.
    (11.0, 1.6, 14.0, 2.75, 45.0, 0.1),  # Step. Its tails are the heaviest.
    (5.5, 1.15, 14.0, 3.0, 30.0, 0.5),  # Hour.
    (6.0, 1.1, 12.0, 3.0, 60.0, 0.1),  # Shift. A mean of a dozen misses is close to Gaussian.
    (8.0, 1.3, 17.0, 3.0, 150.0, 0.3),  # Variance. Real noise comes in spells.
    (10.0, 1.5, 26.0, 3.0, 150.0, 0.2),  # Shift of a relation. A fit that drifts is likelier than a fault.
    (16.0, 1.3, 24.0, 2.5, 30.0, 0.3),  # Relation. Likewise.
    (2.6, 1.2, 3.0, 2.0, 100.0, 0.0),  # Joint. It is a mean of sizes, which varies little.
    strict=True,
)
WIDEST = 20  # Beyond this many columns the limits would hide what anyone can see.
STRETCH = 512  # Long enough to hold a whole episode, which then counts once.
RECORD_FADE = 0.02  # For each stretch, so that last year's storm does not hide this year's.
FIRST_WEEKS = 0.7  # The limit for the hour is this much wider until each hour of the week has come twice.
WANDER = 0.7  # The limit of a shift widens by this power of how much more the level moves than noise explains,
VALUE_WANDER = 0.1  # and that of a value by this power of the widening. What wanders sets records all the time.
GRAIN = 0.3  # The least mean miss, in steps of the sensor's resolution: that of rounding alone.
FLAT = 0.6  # With this share of repeated readings any movement is large, so only records count.
JOINT = 3  # Columns whose misses count together. With fewer, one column and its copy would do.

# Learning.
OPENING = 8  # The median of this many first readings starts every forecast.
MEMORY = 2000  # Of the mean and the mean miss: a week of readings five minutes apart.
ERROR_MEMORY = 256  # Of which forecast is best. Most of a day, so that the choice does not flip with the hour.
OUTDATED = 0.4  # Once a cycle leaves this share of the earlier misses, their limits would hide its faults.
NOISE_MEMORY = 40  # Of the present noise, which takes
LOCAL_SHARE = 0.4  # this share in the scale of a step. Busy hours are noisier, but a fault must not excuse itself.
CLIP = 4.0  # No miss teaches more than one of this size would, so a glitch hides nothing that follows.
# For the level, the level over the curve, two quick and two instant followers of those, and the short cycle.
GAINS = (0.003, 0.003, 0.25, 0.25, 0.9, 0.9, 0.06)
SMOOTHING = (10.0, 32.0, 15.0)  # Of a shift, a variance and a relation. Noise takes longer to measure than a level.
LEAN = 200.0  # The span of a change too slow to flag, which only ranks the records below the threshold.

# Spikes and jumps.
FAR = 0.8  # From this share of its limit a reading is in doubt, and the forecasts pass over it,
FAR_NOISE = 48.0  # as they do from this size, where spikes are too common to be flagged,
DOUBT = 5  # until this many in a row make it a jump.
RECENT = 0.06  # The gain of the level to which it is no news to come back.
KNOWN_SHARE = 0.05  # Nor is it news to move to a level at which a machine spends this share of its time.
GAP = 5.0  # After this many usual waits, a reading is not compared with the one before.

# Lasting changes.
BRIEF_MINUTES, BRIEF = 60.0, 12.0  # A change is flagged for an hour, and for at least this many records;
LONGEST_MINUTES, LONGEST_HOLD = 1440.0, 500.0  # a surprising one for a day, and for at most this many.
CALM = 4.0  # That takes a calm before it of this many times its length, and either
STEADY, CLEAN = 2.0, 1.3  # a clean step (of usual scatter, in a level that hardly wanders)
GROSS = 10.0  # or this many times the limit.
RELEASE = 0.5  # It has ended below this share of its limit. At the limit itself the flag would flicker.
RAISED = 0.9  # Once accepted, it lifts the limit to its own size, which fades by this with each review.
OVER = 8  # So do this many flags of single readings between two reviews.
STUCK_RUN, STUCK_MARGIN = 20.0, 3.0  # Equal readings: at least so many, and so many times the longest run so far.

# The calendar.
CURVE_GAIN, WEEK_GAIN = 0.2, 0.35  # An hour's usual value is that of its last five days, or three weeks.
BASE_GAIN = 0.04  # The level under the curves follows within a day.
SEASONAL, WEEKLY = 0.9, 0.8  # The curve, and the weekly one, take over once they miss this much less.
CURVED = 1.1  # The hour is evidence unless its curve misses this much more than the mean does.
REACH = 0.15  # An hour's width includes this share of the way to its neighbours, since days run early or late.
HOUR_FLOOR = 0.7  # That makes the mean miss small in widths, which must not narrow the limit where the curve is flat.
HABIT_RETURNS = 3  # Twice at the same time can be chance.
PUNCTUAL = 15  # Minutes by which a scheduled job may be early or late.
LEEWAY = 1.5  # It may be this many times as high or as long as usual.
HABIT_SIZE = 12.0  # It is missed only if it is too large to be lost in noise.

# Other columns and keys.
UNEXPLAINED = 0.2  # A column follows others if they leave less than this share of its variance,
RELATION_WANDER = 5.0  # and less than this many times that of its steps. Any two drifts explain each other.
RIDGE = 0.002  # Keeps the fit solvable where a column is a copy of another.
BROKEN = 5.0  # Standard deviations from which a record does not teach the fit.
FOLLOWER = 0.25  # A key follows its peers if they leave less than this share of its spread.
STEADY_STATE = 48.0  # Records for which a switch must have kept still before its first change is news.
