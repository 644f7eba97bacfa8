"""Every number in the detector's fit that was set by hand. Those that were learnt are in weights.json.

Where no reason is given for the exact value, halving or doubling it moves the mean AUROC of the tuning tables little.
"""

MOST_ROWS = 20_000  # more would sharpen nothing that a model of bounded size can hold
VOTING_ROWS = 4000  # enough to tell a vote's usual size, and to set against labelled rows
TINY = 1e-6  # keeps a constant from dividing by zero

# Columns
KNEE = 4.0  # typical deviations from the median; beyond them a tail is drawn in
BINS_IN_ALL = 16_384  # over all columns, so that the tables stay in the processor's cache
FEWEST_BINS, MOST_BINS = 32, 1024  # for one column; with the most, a value of a short list has a bin to itself
MARGIN = 0.05  # of a column's bins, left empty at each end for values beyond all that training had
NEARBY = 0.015  # of a column's bins: those within it on either side count as near
HALF_ROW = 0.5  # added to a count, so that what was never seen has a finite surprise
PAIRS = 32  # all the pairs of eight columns, or the most related of more
PAIR_BINS = 24  # on each side; a few thousand rows can fill so many squares

# Whole rows. Lengths are on the scale of a view, where the mean row lies 1 from the centre.
RANK = 24  # leading directions of a wide table that are kept; the cost of a row grows with them
OUTSIDE = 8.0  # what lies outside them counts as so many more
HALVINGS, FEW_HALVINGS = 5, 3  # for up to 32 fine clouds, and 8 that are too few to bend around a crowd of anomalies
ROWS_TO_HALVE = 30  # fewer could not give two clouds a shape each
UNCHECKED_ROWS_TO_HALVE = 60  # a smaller cloud would bend to an anomaly among its rows
ROUNDS = 2  # of k-means after each halving; later ones hardly move the scores
DIRECTIONS = 6  # in which one of many clouds may be longer; each costs as much as a further round cloud
POOLING = 0.2  # rows' worth of the usual shape that each cloud borrows, for each of its dimensions
RIDGE, CORE_RIDGE = 0.003, 0.02  # added to a cloud's variance in all; a tighter relation counts as this tight
WIDEST = 0.3  # the variance of a cloud that may hold anomalies
ROUNDING = 1e-4  # a distance is a difference of squares, and this share of them is well above float32's error
BLUR = 0.05  # of the ridge, as noise on each centre, so that the model holds no training row

# Which rows are plain, as shares of the unlabelled ones. No one share suits a table whose anomalies are not counted.
CORE_SHARES = (0.8, 0.5)
NEAR_CENTRE = 0.3  # a squared distance; being nearer than this says nothing

# The blend
LEAST_SPREAD = 0.05  # of a vote; one that never varies in training must not be infinitely sure later
BENDS = (0.0, 1.5, 4.0)  # in mean deviations of a vote: where it is typical, high, and far out
TYPICAL_SCORE = 20.0  # the origin is arbitrary; this keeps the plainest rows well above zero

# Labels. Each penalty is in labelled rows, so it weighs less the more of them there are.
PARDONS = 160  # confirmed rows, or centres of them, near which a row is let off
PARDON_WITHIN = 0.3  # a row's squared distance from one, beside that from the centre or a labelled anomaly
WIDEST_INPUT = 6.0  # deviations; the learners saw nothing farther out, so they must not extrapolate
VOTE_SCALE, LINEAR_RIDGE = 0.1, 0.1  # votes are scaled down, or the linear model would only repeat them
LINEAR_STEPS = 40
BAGS, BAG_ROWS = 8, 500  # each bag boosts on its own rows, so an unlabelled anomaly misleads few of them
TREES, DEPTH, SHRINKAGE, LEAF_RIDGE = 16, 4, 0.35, 0.5  # in each bag
LONG_ODDS = -2.0  # the log odds at which the trees' vote is 0, so that its bends fall on both sides of even
CUTS_TRIED = 12  # at each level; the best of all cuts would fit ten labels by chance
CUTS_ON_VOTES = 0.2  # of those, however wide the table is
