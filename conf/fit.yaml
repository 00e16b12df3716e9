# Settings for the `--config` of `aamrt segment`, `aamrt fit` and their jobs. Flags override them.
# Each value here is the default; an empty one is not set.

# How many clusters: a number, or auto, cv, gap, elbow, calinski_harabasz or silhouette.
n_clusters: auto
sizing:               # useful for `segment`, natural for `fit`
guide:                # auto for `segment`, kmeans for `fit`; or mixture or graph
min_clusters:         # the smallest number that a rule may choose
max_clusters:         # the largest: 64 for `segment`, 20 for `fit`
cv_folds: 10
cv_rule: 1se          # or min

# What the clusters should differ in. No rule tests it.
outcome:              # churned; when empty, `segment` reports an evident one
outcome_weight:       # from 0, which only reports it, to 1; chosen from the data when empty

# Or what to predict. Give at most one of the first three.
target:               # price: a regression or classification tree (CART)
targets: []           # [spend, visits]: a multivariate regression tree (MRT)
explain:              # a column of cluster labels, to describe as a tree
criterion:            # squared_error, gini, entropy or misclassification
n_leaves: cv          # or a number

# Many trees.
ensemble:             # forest or boosting
n_trees:
max_features:         # the number or share of the features that a split in a forest may use
learning_rate: 0.1

# Which columns, and how much each counts.
features:             # [age, income]; every usable column when empty
exclude: []           # [customer_id]: neither fitted nor shown
describe: []          # [age, churned]: shown in profiles and the report, but not fitted
nominal: []           # [store_number]: categories, even though they are numbers
ordinal:              # {size: [S, M, L]}
weights:              # {income: 2}
row_weights:          # a column that says how much each row counts
scale:                # auto, standard, robust, range, log, rank or none; or {income: log}
prepare:              # true for `segment`, false for `fit`
placeholders:         # {income: [-999]}: values that stand for a missing one

# What the rules may do, and what a fit with --previous keeps.
first_split:          # region: no cluster straddles it
split_on:             # [recency, orders]: the only columns that rules may test
scores:               # auto, false, or {worry: [N1, N2, N3]}: sums that a rule may test
refit:                # keep for `segment`, fresh for `fit`; or thresholds

# What profiles and the report show.
values: []            # [revenue]: each cluster's total and share
display_names:        # {recency: Days since last order}

# The tree.
search: refined       # or greedy, the classic algorithm
max_leaves:           # above n_clusters, lets a cluster be several rules
max_depth:            # 30 when empty; if set, a tree that predicts grows this deep
min_leaf_size:        # rows, or a share when below 1; when empty, 2% for `segment` and else 1
min_split_size: 2
min_gain: 0.0         # the least share of the total error that a split removes
alpha:                # prune with this cost per leaf

# Precision, time and memory.
max_bins: 256
max_categories: 64    # rarer categories pool
sample_size: 100000   # the most rows that come to the driver
tolerance: 0.01       # the share of the best gain that a drafted split may fall short by
memory_mb: 256        # statistics per task
cache:                # when empty, Spark caches CSV and JSON, and the binned rows of large trees
seed: 0

# Reading INPUT. `aamrt label --config` takes these too.
table:                # sales.customers: where INPUT is a database's URL
engine:               # local or spark
format:               # csv, feather, json, orc, parquet or xlsx
delimiter:            # ";" or tab
quotes:               # false if they are ordinary text
encoding:             # utf-8
sheet:                # of a workbook that has several
skip:                 # rows above the header
header:               # false if the first row is data
missing: []           # ["?", unknown]: beside NA, NULL and their kin
not_missing: []       # [NA]: where it means Namibia
decimal:              # "." or ","
date_order:           # dmy or mdy

# If INPUT is a log, such as orders. A model remembers all but as_of.
entity:               # customer_id: whose each line is
time:                 # ordered_at
amount: []            # [quantity, price]: several are multiplied
order:                # order_id; when empty, a day is one order
category:             # department: gives a share for each of its commonest values
as_of:                # 2024-06-30: the last day that features see, also when labelling
window_days:          # count and sum only so many days
horizon_days:         # 90: hold these back for next_orders and next_spend

dialect:              # of rules.sql: that of INPUT's database, or spark
