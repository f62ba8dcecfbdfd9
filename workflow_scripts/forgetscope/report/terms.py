"""What each measure and property means, in words that need no formula."""

from forgetscope.config.properties import is_own

MEASURE_MEANINGS = {
    "final_error": "the mean error over a sequence's tasks, after the last one is learned",
    "overall_error": "the share of all test examples that are wrong after the last task",
    "average_error": "the mean error over the tasks so far, averaged over the steps",
    "incremental_error": "the share of all test examples so far that are wrong, averaged over the "
    "steps. The average incremental accuracy is 100% less this",
    "learning_error": "the error on each task just after it is learned",
    "forgetting": "how far an earlier task's error has risen from its lowest by the end",
    "backward_transfer": "how far an earlier task's error has fallen by the end, since it was "
    "learned. It is negative if later tasks hurt",
    "intransigence": "how much worse a task is learned within the sequence than alone or, under "
    "the class scenario, than by joint training",
}
PROPERTY_MEANINGS = {
    "total_complexity": "how demanding the sequence's tasks are in all, by Task2Vec",
    "sequential_heterogeneity": "how much each task differs from the next, by Task2Vec",
    "all_pairs_heterogeneity": "how much all the tasks differ from each other, by Task2Vec",
    "asymmetric_heterogeneity": "how much each task differs from the next, by Task2Vec, less a "
    "credit for starting from a demanding one",
    "position_weighted_complexity": "how demanding the tasks are, by Task2Vec, with the later "
    "ones counting more",
    "class_overlap": "how many classes the tasks share",
    "fisher_norm": "how much the tasks depend on the weights of the probe, a fixed network",
    "linear_probe_error": "how many mistakes a linear classifier makes on the tasks, given the "
    "features of the probe, a fixed network",
    "logme": "how well the features of the probe, a fixed network, explain the tasks' labels",
    "single_task_error": "the method's error on each task alone, added up",
    "transfer": "how much each task helps the later ones to be learned, tried two at a time",
    "interference": "how much each task harms the earlier ones, tried two at a time",
}
SCENARIO_MEANINGS = {
    "task": "It is task-incremental: in a test, the network is told which task an example is from",
    "domain": "It is domain-incremental: all tasks share their outputs, and a test does not name "
    "the task",
    "class": "It is class-incremental: in a test, the network must choose among all the classes "
    "so far",
}
SET_MEANINGS = {
    "random": "each has its own random choice or grouping of classes, in a random order",
    "permuted": "the same tasks in different orders",
    "custom": "those that the config lists",
}


def property_meaning(name: str) -> str:
    if is_own(name):
        return "a property that the study's author wrote"
    if name in PROPERTY_MEANINGS:
        return PROPERTY_MEANINGS[name]
    paper, _, estimator = name.rpartition("_")
    return f"{PROPERTY_MEANINGS[paper]} with the estimator “{estimator}”"
