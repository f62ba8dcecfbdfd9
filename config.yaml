# The built-in studies. docs/reference/config.md describes every key.
#
# A study is one whole experiment, with a folder of its own in results/. Add yours here, or in a
# config.yaml in the folder where you run the workflow, or pass --configfile.
#
# A study with `seeding: shared` keeps it because its published results were made with it.

study: quick  # what plain `snakemake` builds; or --config study=paper
device: auto  # auto, cpu, cuda or mps
data_dir: data  # where datasets such as `mnist` are looked for, and else downloaded to
checkpoint_seconds: 120  # how often a long job saves its progress
max_job_minutes: 1440  # the most that a job asks a cluster for

studies:
  # Every stage, algorithm and figure in a few minutes, on 6,000 real digits and with no download.
  quick:
    datasets:
      mnist: {source: mnist-sample}
    probe: {epochs: 2}
    embedding: {estimator: exact, samples_per_class: 200}
    sequences: {length: 5, random: 60, permuted: 60}
    seeds: 2
    settings:
      mnist-20:
        dataset: mnist
        network: {hidden: [20]}
        algorithms:
          si: {epochs: 5, batch_size: 64}
          vcl: {epochs: 20}
          coreset_vcl: {epochs: 20, coreset_size: 20}

  # Class-incremental learning on the same digits, over 24 class orders. It downloads nothing either.
  quick-class:
    datasets:
      mnist: {source: mnist-sample, tasks: {classes: 2}, train_per_class: 200}
    probe: {epochs: 2}
    sequences: {random: 24, permuted: 12}
    seeds: 2
    settings:
      mnist-100:
        dataset: mnist
        scenario: class
        network: {hidden: [100]}
        algorithms:
          finetune: &small {epochs: 2, batch_size: 32, learning_rate: 0.003}
          replay: {<<: *small, memory_size: 100}
          ncm: {seeds: 1}

  # Split CIFAR-100 as 10 tasks of 10 classes, on a frozen ResNet-18. It needs the extra `images`.
  split-cifar100:
    datasets:
      cifar100:
        source: cifar100
        backbone: {name: timm/resnet18.a1_in1k, image_size: 96}
        tasks: {classes: 10}
    sequences: {random: 120, permuted: 30, references: {pycil: {pycil: 1993}}}
    seeds: 2
    settings:
      linear:
        dataset: cifar100
        scenario: class
        network: {hidden: []}
        algorithms:
          finetune: &linear {epochs: 3, batch_size: 64, learning_rate: 0.003}
          replay: {<<: *linear, memory_size: 2000}
          ncm: {seeds: 1}
          ridge: {seeds: 1}

  # The next four are published protocols for CIFAR-100. See docs/guides/networks.md.
  # SimpleCIL's code resizes to 256 pixels and cuts out 224, and RanPAC's does not. Neither normalises.
  frozen-cifar100:
    datasets: &ten-tasks
      cifar100: {source: cifar100, tasks: {classes: 10}}
    sequences: &ten-orders
      {random: 10, permuted: 0, extremes: false, custom: [{pycil: 1993}]}
    seeds: 1
    settings:
      vit:
        dataset: cifar100
        scenario: class
        network: &whole-image {pretrained: timm/vit_base_patch16_224.augreg_in21k, crop: 1}
        training: {normalize: none}
        algorithms:
          simplecil:
            network: &centre {pretrained: timm/vit_base_patch16_224.augreg_in21k, crop: 0.875}
          nearest_mean: {method: simplecil, title: Nearest mean in angle}
          ridge: {tune: {penalty: [100, 1000, 10000]}}
          ranpac: {}

  pilot-cifar100:
    datasets: *ten-tasks
    sequences: *ten-orders
    seeds: 1
    block_size: 1
    settings:
      vit:
        dataset: cifar100
        scenario: class
        network: *centre
        training: {normalize: none, augment: [resized_crop, flip], schedule: cosine}
        algorithms:
          simplecil: {block_size: 10}
          fecam: {block_size: 10}
          acil: {}
          aper: {}
          ranpac: {network: *whole-image, adapt: {adapter: 64}}
          l2p: {schedule: constant}
          dualprompt: {schedule: constant}
          coda_prompt: {}
          slca: {schedule: [18]}
          ease: {}
          inflora: {}

  pycil-cifar100:
    datasets: *ten-tasks
    sequences: *ten-orders
    seeds: 1
    block_size: 1
    settings:
      resnet32:
        dataset: cifar100
        scenario: class
        network: {kind: resnet32}
        training:
          optimizer: sgd
          learning_rate: 0.1
          momentum: 0.9
          weight_decay: 0.0002
          epochs: 170
          schedule: [60, 100, 140]
          augment: [crop, flip, brightness]
          normalize: cifar100
        algorithms:
          # As its authors train it. PyCIL's has another loss.
          icarl:
            {memory_size: 2000, epochs: 70, learning_rate: 2, weight_decay: 0.00001, schedule: [49, 63]}
          wa: {first_task: {epochs: 200, weight_decay: 0.0005, schedule: [60, 120, 170]}}
          bic: {}
          podnet: {epochs: 160, weight_decay: 0.0005, schedule: cosine}

  # As in Mai et al. 2022, whose code passes the new and the recalled batch apart and adds the losses.
  online-cifar100:
    datasets: *ten-tasks
    sequences: *ten-orders
    seeds: 1
    block_size: 1
    settings:
      resnet18:
        dataset: cifar100
        scenario: class
        network: {kind: resnet18-reduced}
        training: {optimizer: sgd, learning_rate: 0.1, epochs: 1, batch_size: 10}
        algorithms:
          er: {memory_size: 2000}
          er_ace: {memory_size: 2000}
          derpp: {memory_size: 2000, learning_rate: 0.03, alpha: 0.3, beta: 0.5}
          agem: {memory_size: 2000}

  # The protocol of Aljundi et al. 2019. It adds the losses of the new and the recalled batch, as our
  # MIR does. Our ER averages them, and so takes the same step at twice the rate.
  online-cifar10:
    datasets:
      cifar10: {source: cifar10, tasks: {classes: 2}}
    sequences: {random: 3, permuted: 0, extremes: false}
    seeds: 1
    block_size: 1
    settings:
      resnet18:
        dataset: cifar10
        scenario: class
        network: {kind: resnet18-reduced}
        training: {optimizer: sgd, learning_rate: 0.1, epochs: 1, batch_size: 10}
        algorithms:
          er: {memory_size: 500, learning_rate: 0.2}
          mir: {memory_size: 500}

  # 20 permutations of MNIST's pixels under one head, with the network of Buzzega et al. 2020.
  permuted-mnist:
    datasets:
      mnist: {source: mnist, tasks: {permutations: 20}}
    probe: {epochs: 2}
    embedding: {samples_per_class: 100}
    sequences: {random: 30, permuted: 0}
    seeds: 2
    settings:
      mnist-100x2:
        dataset: mnist
        scenario: domain
        network: {hidden: [100, 100]}
        algorithms:
          si: {epochs: 1, batch_size: 128, damping: 0.1}
          finetune: {epochs: 1}

  # The same with 20 rotations, by angles from 0° to 180°.
  rotated-mnist:
    extends: permuted-mnist
    datasets:
      mnist: {tasks: {permutations: null, rotations: 20}}

  # The table of Hsu et al. 2018: Split MNIST in three scenarios. See docs/findings/validation.md.
  # Their EWC has no ½, so its strengths are doubled. Their MAS takes the mean of the squared outputs
  # and not the sum, so its strengths are divided by the number of outputs.
  hsu-2018:
    datasets:
      mnist: {source: mnist}
    sequences: &standard-split
      {random: 0, permuted: 0, extremes: false, solo: false, custom: [0v1 2v3 4v5 6v7 8v9]}
    seeds: 3
    seeding: shared
    settings:
      task: &hsu
        dataset: mnist
        network: {hidden: [400, 400]}
        algorithms: &hsu-methods
          finetune: {}
          ewc: {strength: 200, fisher_samples: 4096}
          online_ewc: {strength: 800, fisher_samples: 4096}
          si: &hsu-si {strength: 300, epochs: 4, batch_size: 128, damping: 0.1}
          mas: {strength: 0.5}
          lwf: {}
          replay: {}
          joint: {}
      domain:
        <<: *hsu
        scenario: domain
        algorithms:
          <<: *hsu-methods
          online_ewc: {strength: 1400, fisher_samples: 4096}
          si: {<<: *hsu-si, strength: 3000}
          mas: {strength: 5000}
      class:
        <<: *hsu
        scenario: class
        algorithms:
          <<: *hsu-methods
          ewc: {strength: 1200, fisher_samples: 4096}
          online_ewc: {strength: 200, fisher_samples: 4096}
          si: {<<: *hsu-si, strength: 600}
          mas: {strength: 0.1}

  # The table of Buzzega et al. 2020, with a memory of 500. Their EWC has no ½ either.
  buzzega-2020:
    datasets:
      split: {source: mnist, sequences: *standard-split}
      permuted: {source: mnist, tasks: {permutations: 20}}
      rotated: {source: mnist, tasks: {rotations: 20}}
    probe: {epochs: 2}
    embedding: {samples_per_class: 100}
    sequences: {random: 3, permuted: 0, extremes: false, solo: false}
    seeds: 1
    seeding: shared
    settings:
      split:
        dataset: split
        scenario: class
        seeds: 5
        network: &buzzega-network {hidden: [100, 100]}
        algorithms:
          finetune: &tens {optimizer: sgd, epochs: 1, batch_size: 10, learning_rate: 0.03}
          online_ewc: {<<: *tens, strength: 180, fisher_samples: 4096}
          er: {<<: *tens, learning_rate: 0.1, memory_size: 500}
          agem: {<<: *tens, learning_rate: 0.1, memory_size: 500, replay_batch_size: 128}
          icarl: {<<: *tens, learning_rate: 0.1, memory_size: 500}
          derpp: {<<: *tens, memory_size: 500, alpha: 1, beta: 0.5}
          joint: *tens
      permuted:
        dataset: permuted
        scenario: domain
        network: *buzzega-network
        algorithms: &twenty-tasks
          finetune: &large {optimizer: sgd, epochs: 1, batch_size: 128, learning_rate: 0.2}
          online_ewc: {<<: *large, learning_rate: 0.1, strength: 1.4, fisher_samples: 4096}
          er: {<<: *large, memory_size: 500}
          agem: {<<: *large, learning_rate: 0.1, memory_size: 500}
          derpp: {<<: *large, memory_size: 500, alpha: 1, beta: 0.5}
          joint: *large
      rotated:
        dataset: rotated
        scenario: domain
        network: *buzzega-network
        algorithms:
          <<: *twenty-tasks
          agem: {<<: *large, learning_rate: 0.3, memory_size: 500}
          derpp: {<<: *large, memory_size: 500, alpha: 0.5, beta: 0.5}

  # The experiment of Nguyen et al. 2019 in full: 11 cells × 240 sequences × 10 seeds.
  paper:
    datasets:
      mnist: {source: mnist}
      cifar10:
        source: cifar10
        sequences:
          task_set: 2v9 0v4 3v9 4v8 1v2  # whose orders are the `permuted` set
          featured:  # the two orders of the paper's Figure 2
            - 2v9 0v4 3v9 4v8 1v2
            - 1v2 2v9 3v9 0v4 4v8
    probe: {epochs: 30}
    embedding: {estimator: variational, samples_per_class: 7000}  # no class has more
    sequences: {length: 5, random: 120, permuted: 120}
    seeds: 10
    seeding: shared
    settings:
      mnist-256x2:
        dataset: mnist
        network: {hidden: [256, 256]}
        algorithms:
          si: {epochs: 10, batch_size: 64}
          vcl: {epochs: 120}
          coreset_vcl: {epochs: 120, coreset_size: 40}
      mnist-50:
        dataset: mnist
        network: {hidden: [50]}
        algorithms:
          si: {epochs: 10, batch_size: 64}
          vcl: {epochs: 50}
          coreset_vcl: {epochs: 50, coreset_size: 40}
      mnist-20:
        dataset: mnist
        network: {hidden: [20]}
        algorithms:
          si: {epochs: 5, batch_size: 64}
          vcl: {epochs: 20}
          coreset_vcl: {epochs: 20, coreset_size: 20}
      cifar10:
        dataset: cifar10
        algorithms:
          si: {network: {kind: cnn}, epochs: 60, batch_size: 256}
          vcl: {network: {hidden: [256, 256, 256, 256]}, epochs: 50}

  # The baselines on standard split MNIST, at the settings of Hsu et al. 2018.
  baselines:
    datasets:
      mnist: {source: mnist}
    sequences: *standard-split
    seeds: 3
    settings:
      mnist-400x2:
        dataset: mnist
        network: {hidden: [400, 400]}
        algorithms: {finetune: {}, ewc: {}, lwf: {}, replay: {}, agem: {}, joint: {}}

  # The predictor and the design on mnist-20, with all twelve properties. Over an hour of CPU.
  predictor:
    datasets:
      mnist: {source: mnist}
    probe: {epochs: 2}
    sequences: {random: 120, permuted: 0, extremes: false}
    seeds: 3
    seeding: shared
    properties: {single_task_error: true, transfer: true, interference: true}
    predictor: {sequences: 60}
    design: {}
    settings:
      mnist-20:
        dataset: mnist
        network: {hidden: [20]}
        algorithms:
          si: {epochs: 5, batch_size: 64}
          vcl: {epochs: 20, train_per_class: 2000}
          coreset_vcl: {epochs: 20, coreset_size: 20, train_per_class: 2000}

  # Predicting the orders of twelve new task sets, on three datasets.
  # docs/findings/prediction.md reports this study, the next two and `few-runs`.
  task-orders:
    datasets:
      fashion: {source: fashion-mnist, train_per_class: 600}
      mnist: {source: mnist, train_per_class: 600}
      cifar10: {source: cifar10, resize: 16, train_per_class: 600}
    probe: {epochs: 2}
    sequences: {random: 120, permuted: 0, extremes: false}
    seeds: 3
    seeding: shared
    predictor: {sequences: 240, task_sets: 12}
    settings:
      fashion-20: &narrow
        dataset: fashion
        network: {hidden: [20]}
        algorithms:
          si: {epochs: 5, batch_size: 64}
          finetune: {epochs: 5, batch_size: 64}
      mnist-20: {<<: *narrow, dataset: mnist}
      cifar10-20: {<<: *narrow, dataset: cifar10}

  # Predicting and designing class orders from 1,600 runs of replay.
  # It needs both extras, and Banking77's two CSV files in ./banking77.
  class-orders:
    datasets:
      banking77: &banking77
        source: ./banking77
        backbone: sentence-transformers/all-MiniLM-L6-v2
        tasks: {classes: 7}
        train_per_class: 35
      cifar100: &cifar100
        source: cifar100
        backbone: {name: timm/resnet18.a1_in1k, image_size: 96}
        tasks: {classes: 10}
        train_per_class: 100
      cifar100-r50: {<<: *cifar100, backbone: {name: timm/resnet50.a1_in1k, image_size: 64}}
      cifar100-pixels: {source: cifar100, resize: 16, tasks: {classes: 10}, train_per_class: 100}
    sequences: {random: 120, permuted: 0, extremes: false, solo: false}
    seeds: 1
    seeding: shared
    predictor: {sequences: 120, seeds: 12}
    design: {budget: 1480, seeds: 6}
    settings:
      banking77: &intents
        dataset: banking77
        scenario: class
        network: {hidden: []}
        algorithms:
          replay: &five-a-class
            epochs: 3
            batch_size: 32
            memory_size: 385
            tune: &rates {learning_rate: [0.001, 0.003, 0.01, 0.03, 0.1, 0.3]}
      banking77-task: {<<: *intents, scenario: task}
      banking77-domain: {<<: *intents, scenario: domain}
      cifar100: &objects
        dataset: cifar100
        scenario: class
        network: {hidden: []}
        algorithms:
          replay: &five-each {<<: *five-a-class, memory_size: 500}
      # These train the orders that replay on cifar100 proposes.
      methods: &following
        <<: *objects
        designed_by: cifar100/replay
        sequences: {random: 1}
        algorithms:
          er_ace: *five-each
          derpp: *five-each
          lwf: {epochs: 3, batch_size: 32, tune: *rates}
      resnet50: {<<: *following, dataset: cifar100-r50, algorithms: {replay: *five-each}}
      pixels:
        <<: *following
        dataset: cifar100-pixels
        network: {hidden: [128]}
        algorithms:
          replay: {<<: *five-each, tune: {learning_rate: [0.0003, 0.001, 0.003]}}

  # The same on Banking77, at each learning rate that tuning did not choose there.
  learning-rates:
    datasets: {banking77: *banking77}
    sequences: {random: 120, permuted: 0, extremes: false, solo: false}
    seeds: 1
    seeding: shared
    predictor: {sequences: 120, seeds: 12}
    design: {budget: 1480, seeds: 6}
    settings:
      banking77:
        <<: *intents
        algorithms:
          replay:
            epochs: 3
            batch_size: 32
            memory_size: 385
            sweep: {learning_rate: [0.001, 0.003, 0.01, 0.03, 0.3]}

  # Si-Blurry (Moon et al. 2023) and a long tail, with a linear head on frozen features. It needs
  # ./banking77. docs/guides/online.md explains the keys.
  streams:
    datasets:
      si-blurry: &whole
        <<: *banking77
        train_per_class: null
        tasks: {classes: [17, 15], blurry: {disjoint: 0.5, mixed: 0.1, stochastic: true}}
      long-tail: {<<: *whole, tasks: {classes: [17, 15]}, long_tail: 0.1}
    sequences: {random: 30, permuted: 0, extremes: false}
    seeds: 1
    table: {measures: [last, anytime]}
    settings:
      si-blurry: &streamed
        dataset: si-blurry
        scenario: class
        network: {hidden: []}
        training: {epochs: 1, batch_size: 64, steps_per_batch: 3, learning_rate: 0.005}
        evaluate: {every: 250}
        algorithms:
          finetune: {}
          er: &sized {sweep: {memory_size: [200, 1000]}}
          er_ace: *sized
          mir: *sized
          gdumb: {<<: *sized, memory_epochs: 10, steps_per_batch: 1}
          slda: {}
          joint: {}
      long-tail: {<<: *streamed, dataset: long-tail}

  # The atlas's benchmarks, as docs/findings/atlas-plan.md fixes them. The first four test the claims.
  # Those of Banking77 and CIFAR-100 need what `class-orders` needs.
  atlas-mnist: &claims
    datasets:
      mnist: &digits {source: mnist, tasks: {classes: 2}, train_per_class: 300}
    sequences: {random: 30, permuted: 0, extremes: false, solo: false, contrasts: 20}
    seeds: 1
    tuning: {sequences: 4, seeds: 1}
    design: {budget: 600, count: 1, seeds: 5}
    settings:
      mnist-task: &many-heads
        dataset: mnist
        network: {hidden: [64]}
        training: {epochs: 5, batch_size: 32}
        designed_by: er
        algorithms:
          <<: &in-any-scenario
            er: &replaying {memory_size: 500, tune: {learning_rate: &adam [0.001, 0.003, 0.01]}}
            derpp: &dark {memory_size: 500, tune: {learning_rate: *adam, alpha: [0.03, 0.1, 0.3]}}
            lwf: &distilling {tune: {learning_rate: *adam, strength: [0.3, 1, 3]}}
            ncm: {}
            ridge: {}
          online_ewc: {tune: {learning_rate: *adam, strength: [10, 1000, 100000]}}
      mnist-domain: {<<: *many-heads, scenario: domain}
      mnist-class: &all-classes
        <<: *many-heads
        scenario: class
        algorithms: {<<: *in-any-scenario, er_ace: *replaying}

  atlas-fashion:
    <<: *claims
    datasets: {fashion: {<<: *digits, source: fashion-mnist}}
    settings:
      fashion-task: {<<: *many-heads, dataset: fashion}
      fashion-domain: {<<: *many-heads, dataset: fashion, scenario: domain}
      fashion-class: {<<: *all-classes, dataset: fashion}

  atlas-banking77:
    <<: *claims
    datasets: {banking77: *banking77}
    settings:
      banking77-task: {<<: *many-heads, dataset: banking77}
      banking77-domain: {<<: *many-heads, dataset: banking77, scenario: domain}
      banking77-class: {<<: *all-classes, dataset: banking77}

  atlas-cifar100:
    <<: *claims
    datasets: {cifar100: &features {<<: *cifar100, test_per_class: 50}}
    settings:
      cifar100-task: {<<: *many-heads, dataset: cifar100}
      cifar100-domain: {<<: *many-heads, dataset: cifar100, scenario: domain}
      cifar100-class: {<<: *all-classes, dataset: cifar100}

  atlas-resnet:
    datasets:
      cifar10: {source: cifar10, tasks: {classes: 2}, train_per_class: 200, test_per_class: 100}
    sequences: {random: 24, permuted: 0, extremes: false}
    seeds: 2
    tuning: &briefly {sequences: 2, seeds: 1}
    settings:
      resnet:
        dataset: cifar10
        scenario: class
        network: {kind: resnet18-reduced}
        training: {optimizer: sgd, epochs: 2, batch_size: 10}
        algorithms:
          er: &online {memory_size: 500, tune: {learning_rate: [0.01, 0.03, 0.1]}}
          er_ace: *online
          derpp: *online

  atlas-vit: &adapting
    datasets:
      cifar100: &few {source: cifar100, tasks: {classes: 10}, train_per_class: 20, test_per_class: 10}
    sequences: {random: 16, permuted: 0, extremes: false}
    seeds: 2
    tuning: *briefly
    settings:
      vit: &prompts-and-lora
        dataset: cifar100
        scenario: class
        network: &tiny {pretrained: timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k, image_size: 96}
        training: &two-epochs {epochs: 2, batch_size: 16}
        algorithms:
          l2p: &tuned {tune: {learning_rate: *adam}}
          inflora: *tuned
          simplecil: {seeds: 1}

  atlas-stand-in:
    <<: *adapting
    datasets:
      cifar100: *few
      vectors:
        <<: *few
        backbone: {name: timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k, image_size: 96}
    design: {budget: 600, count: 3, seeds: 1}
    settings:
      linear:
        dataset: vectors
        scenario: class
        network: {hidden: []}
        algorithms: {lwf: {<<: *tuned, epochs: 2, batch_size: 16}}
      vit: {<<: *prompts-and-lora, designed_by: linear/lwf, sequences: {random: 1}, seeds: 1}

  atlas-complexity:
    datasets:
      cifar10: {source: cifar10, train_per_class: 200, test_per_class: 100}
    probe: {weights: imagenet, image_size: 64}
    sequences: {random: 80, permuted: 0, extremes: false, solo: false}
    seeds: 1
    tuning: *briefly
    settings:
      resnet:
        dataset: cifar10
        network: {kind: resnet18-reduced}
        training: {epochs: 2, batch_size: 32}
        algorithms:
          si: {tune: {learning_rate: &lower [0.0003, 0.001, 0.003], strength: [0.1, 1, 10]}}
          er: {memory_size: 200, tune: {learning_rate: *lower}}
      vit:
        dataset: cifar10
        network: *tiny
        training: &lora {<<: *two-epochs, adapt: {lora: 8, last_blocks: 3}}
        algorithms: {finetune: *tuned}

  # It needs PACS in ./pacs, with a folder for each domain.
  atlas-domains:
    datasets:
      pacs: {source: ./pacs, tasks: {domains: true}, train_per_class: 50, test_per_class: 30}
    probe: {weights: imagenet, image_size: 64}
    sequences: &every-order {random: 0, permuted: 24, extremes: false, solo: false}
    seeds: 2
    tuning: *briefly
    settings:
      vit:
        dataset: pacs
        scenario: domain
        network: *tiny
        training: *lora
        algorithms:
          finetune: *tuned
          lwf: *tuned
          er: {<<: *tuned, memory_size: 100}
          simplecil: {seeds: 1}

  # It needs the extra `language`, and the folder CL_Benchmark of github.com/cmnfriend/O-LoRA.
  atlas-language:
    datasets:
      texts:
        tasks: {parts: true}
        columns: {input: sentence, target: label}
        train_per_class: 128
        test_per_class: 48
        metrics: choices
        parts:
          agnews: {source: ./CL_Benchmark/TC/agnews, prompt: "Which topic? {input}"}
          sst2: {source: ./CL_Benchmark/SC/SST-2, prompt: "Good or Bad? {input}"}
          qqp: {source: ./CL_Benchmark/QQP/QQP, prompt: "The same meaning, True or False? {input}"}
          # One of its 48 test texts is labelled "-". The published runs count it as a fourth label.
          mnli: {source: ./CL_Benchmark/NLI/MNLI, prompt: "Which relation? {input}", unlabelled: []}
    sequences: {<<: *every-order, permuted: 12}
    seeds: 2
    tuning: *briefly
    settings:
      t5:
        dataset: texts
        network: {pretrained: google-t5/t5-small}
        training: {adapt: {lora: 8, lora_alpha: 32}, epochs: 1, batch_size: 8}
        algorithms:
          finetune: &gently {tune: {learning_rate: *lower}}
          replay: {<<: *gently, memory_size: 32, replay_batch_size: 2}
          olora: *gently

  # These three train their authors' own orders. docs/findings/atlas-plan.md says how to get them.
  atlas-masana:
    datasets: {features: *features, cifar100: *few}
    sequences: {random: 20, permuted: 0, extremes: false, custom: authors/masana.csv}
    seeds: 5
    tuning: *briefly
    settings:
      cifar100-class:
        dataset: features
        scenario: class
        network: {hidden: [64]}
        training: {epochs: 5, batch_size: 32}
        algorithms: {er: *replaying, er_ace: *replaying, derpp: *dark, lwf: *distilling}
      vit: {<<: *prompts-and-lora, sequences: {random: 0}}  # atlas-vit has its random orders

  atlas-edge: {extends: atlas-masana, sequences: {custom: authors/edge.csv}}

  atlas-hiratani:
    datasets:
      fashion: &in-pairs
        source: fashion-mnist
        tasks: {classes: 2}
        train_per_class: 500
        sequences: {custom: authors/fashion.csv}
      cifar10: {<<: *in-pairs, source: cifar10, sequences: {custom: authors/cifar10.csv}}
    sequences: {random: 0, permuted: 0, extremes: false, solo: false}
    seeds: 3
    tuning: {sequences: 4, seeds: 1}
    settings:
      fashion: &one-head
        dataset: fashion
        scenario: domain
        network: {hidden: [128, 64]}
        algorithms: {finetune: {epochs: 5, batch_size: 4, tune: {learning_rate: *lower}}}
      cifar10: {<<: *one-head, dataset: cifar10}

  # The same benchmarks for a GPU, with all the examples, more runs and larger models.
  atlas-mnist-large:
    <<: &more-draws {sequences: {contrasts: 100}, seeds: 3, design: {budget: 2500}}
    extends: atlas-mnist
    datasets: {mnist: &uncut {train_per_class: null, test_per_class: null}}
  atlas-fashion-large: {<<: *more-draws, extends: atlas-fashion, datasets: {fashion: *uncut}}
  atlas-banking77-large: {<<: *more-draws, extends: atlas-banking77, datasets: {banking77: *uncut}}
  atlas-cifar100-large: {<<: *more-draws, extends: atlas-cifar100, datasets: {cifar100: *uncut}}
  atlas-resnet-large:
    <<: &more-orders {sequences: {random: 60}, seeds: 3}
    extends: atlas-resnet
    datasets: {cifar10: *uncut}
  atlas-vit-large:
    <<: *more-orders
    extends: atlas-vit
    datasets: {cifar100: *uncut}
    settings:
      vit: &base
        network: {pretrained: timm/vit_base_patch16_224.augreg_in21k, image_size: 224}
        training: {epochs: 5}
  atlas-stand-in-large:
    extends: atlas-stand-in
    datasets:
      cifar100: *uncut
      vectors: {<<: *uncut, backbone: {name: timm/vit_base_patch16_224.augreg_in21k, image_size: 224}}
    design: {budget: 2500, seeds: 3}
    settings: {vit: *base}
  atlas-complexity-large:
    extends: atlas-complexity
    datasets: {cifar10: *uncut}
    sequences: {random: 120, permuted: 120}
    seeds: 3
    settings: {resnet: {training: {epochs: 5}}, vit: *base}
  atlas-domains-large:
    {extends: atlas-domains, datasets: {pacs: *uncut}, seeds: 5, settings: {vit: *base}}
  atlas-language-large:
    extends: atlas-language
    datasets: {texts: {<<: *uncut, parts: {mnli: {unlabelled: ["-"]}}}}
    sequences: {permuted: 24}
    seeds: 3
    settings: {t5: {network: {pretrained: google-t5/t5-large}}}
  atlas-masana-large:
    extends: atlas-masana
    datasets: {features: *uncut, cifar100: *uncut}
    settings: {vit: {<<: *base, sequences: {random: 20}}}
  atlas-edge-large: {extends: atlas-masana-large, sequences: {custom: authors/edge.csv}}
  atlas-hiratani-large: {extends: atlas-hiratani, datasets: {fashion: *uncut, cifar10: *uncut}, seeds: 10}

  # All 120 orders of five tasks under six replay methods, to test predicting them from 20.
  # Build the target `compare`, and give its folder to tests/few_runs.py.
  few-runs:
    datasets:
      mnist: {source: mnist, tasks: {classes: 2}, train_per_class: 1000}
      cifar10: {source: cifar10, tasks: {classes: 2}, train_per_class: 1000, resize: 12}
    sequences:
      {random: 0, permuted: 120, task_set: 0v1 2v3 4v5 6v7 8v9, extremes: false, solo: false}
    seeds: 3
    seeding: shared
    settings:
      mnist: &replayed
        dataset: mnist
        scenario: class
        network: {hidden: [100, 100]}
        algorithms:
          replay: &remembering {epochs: 1, batch_size: 32, memory_size: 500}
          er: *remembering
          er_ace: *remembering
          derpp: *remembering
          agem: *remembering
          icarl: *remembering
      cifar10: {<<: *replayed, dataset: cifar10}

  # As much of `paper` as two cores do in a night. docs/findings/paper.md has its results.
  paper-cpu:
    extends: paper
    datasets:
      mnist:
        properties: {single_task_error: true, transfer: true, interference: true}
        sequences:
          references:  # of the paper's Figure 3
            paper-high: 0v1 2v5 3v5 2v3 2v6
            paper-low: 0v1 1v8 1v3 1v5 7v8
    probe: {epochs: 10}
    embedding: {compare: [exact]}
    sequences: {solo: false}
    seeds: 2
    validation_seeds: 0
    settings:
      mnist-20:
        seeds: 10
        algorithms:
          si: {validation_seeds: 2, sequences: {solo: true}}
      mnist-50:
        algorithms:
          si: {seeds: 10}
          vcl: &smaller
            train_per_class: 2000
            sequences: {random: 60, permuted: 30}
          coreset_vcl: *smaller
      mnist-256x2:
        algorithms:
          vcl: &cut
            train_per_class: 500
            sequences: {random: 30, permuted: 30}
            prediction_samples: 25
          coreset_vcl: *cut
      cifar10:
        train_per_class: 300
        sequences: {random: 30, permuted: 30, extremes: false}
        algorithms:
          si: {epochs: 10, batch_size: 25, block_size: 30}  # 240 steps a task
          vcl: {prediction_samples: 10}
