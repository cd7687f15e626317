"""The papers' figures: Recall@20 and NDCG@20, in percent."""

# Wu et al., ICDE 2023, Table II.
TABLE_II = {
    "lastfm": {
        "BPRMF": (16.23, 12.92),
        "NeuMF": (16.37, 13.14),
        "LightGCN": (17.01, 13.62),
        "B-IMCAT": (17.86, 14.50),
        "N-IMCAT": (20.76, 16.26),
        "L-IMCAT": (21.25, 17.09),
    },
    "citeulike-t": {
        "BPRMF": (16.09, 8.97),
        "NeuMF": (17.21, 10.24),
        "LightGCN": (19.14, 11.91),
        "B-IMCAT": (19.24, 12.13),
        "N-IMCAT": (22.15, 13.14),
        "L-IMCAT": (22.87, 13.59),
    },
}
# Its Table III, on CiteULike. It has none for Last.fm.
TABLE_III = {
    "N-IMCAT": {"whole": 22.15, "w/o UIT": 17.82, "w/o UT": 19.72, "w/o UI": 21.67, "w/o NLT": 22.08},
    "L-IMCAT": {"whole": 22.87, "w/o UIT": 19.84, "w/o UT": 20.04, "w/o UI": 21.79, "w/o NLT": 22.14},
}
# doi:10.1007/s40747-024-01366-7, Table 3.
MULTI = {
    "gowalla": {
        "Multi-IAIGCN": (17.56, 15.65),
        "IA-GCN alone": (18.39, 15.62),
        "Intents without guidance": (16.25, 14.10),
        "Neither": (15.70, 13.27),
    },
    "yelp2018": {
        "Multi-IAIGCN": (6.72, 5.46),
        "IA-GCN alone": (6.59, 5.37),
        "Intents without guidance": (5.91, 4.96),
        "Neither": (5.79, 4.77),
    },
}
