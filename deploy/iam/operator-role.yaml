# The role of the karpenter-upgrade operator. Its rights are those that `karpenter-upgrade iam-policy` prints.
AWSTemplateFormatVersion: '2010-09-09'
Description: The IAM role of the karpenter-upgrade operator, for IRSA or EKS Pod Identity
Parameters:
  ClusterName:
    Type: String
    Description: The EKS cluster. For a name over 85 characters, use the output of iam-policy instead.
    AllowedPattern: '[0-9A-Za-z][-_0-9A-Za-z]{0,84}'
  ControllerRole:
    Type: String
    Description: Karpenter's own role, as NAME or PATH/NAME, such as demo-karpenter
    AllowedPattern: '[-+=,.@_0-9A-Za-z][-+=,.@_/0-9A-Za-z]*'
  KarpenterStack:
    Type: String
    Description: Karpenter's stack, such as Karpenter-demo. It need not exist.
    AllowedPattern: '[A-Za-z][-0-9A-Za-z]*'
  OidcIssuer:
    Type: String
    Description: For IRSA, the cluster's OIDC issuer without https://. Leave it empty for Pod Identity.
    Default: ''
    AllowedPattern: '([-.0-9a-z]+/id/[0-9A-Za-z]+)?'
  Namespace:
    Type: String
    Description: The operator's namespace
    Default: karpenter-upgrade
    AllowedPattern: '[-0-9a-z]+'
  ServiceAccount:
    Type: String
    Description: The operator's service account
    Default: karpenter-upgrade
    AllowedPattern: '[-.0-9a-z]+'
  Access:
    Type: String
    Description: ReadOnly is enough when spec.aws.managedBy is External
    Default: ReadWrite
    AllowedValues: [ReadWrite, ReadOnly]
Conditions:
  UsesPodIdentity: !Equals [!Ref OidcIssuer, '']
  MayWrite: !Equals [!Ref Access, ReadWrite]
Resources:
  OperatorRole:
    Type: AWS::IAM::Role
    Properties:
      Description: !Sub Lets karpenter-upgrade upgrade Karpenter on ${ClusterName}
      AssumeRolePolicyDocument: !If
        - UsesPodIdentity
        - !Sub |
          {
            "Version": "2012-10-17",
            "Statement": [{
              "Effect": "Allow",
              "Principal": {"Service": "pods.eks.amazonaws.com"},
              "Action": ["sts:AssumeRole", "sts:TagSession"],
              "Condition": {"StringEquals": {
                "aws:RequestTag/eks-cluster-arn": "arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}",
                "aws:RequestTag/kubernetes-namespace": "${Namespace}",
                "aws:RequestTag/kubernetes-service-account": "${ServiceAccount}"
              }}
            }]
          }
        - !Sub |
          {
            "Version": "2012-10-17",
            "Statement": [{
              "Effect": "Allow",
              "Principal": {"Federated": "arn:${AWS::Partition}:iam::${AWS::AccountId}:oidc-provider/${OidcIssuer}"},
              "Action": "sts:AssumeRoleWithWebIdentity",
              "Condition": {"StringEquals": {
                "${OidcIssuer}:aud": "sts.amazonaws.com",
                "${OidcIssuer}:sub": "system:serviceaccount:${Namespace}:${ServiceAccount}"
              }}
            }]
          }
  Association:
    Type: AWS::EKS::PodIdentityAssociation
    Condition: UsesPodIdentity
    Properties:
      ClusterName: !Ref ClusterName
      Namespace: !Ref Namespace
      ServiceAccount: !Ref ServiceAccount
      RoleArn: !GetAtt OperatorRole.Arn
  ReadPolicy:
    Type: AWS::IAM::RolePolicy
    Properties:
      RoleName: !Ref OperatorRole
      PolicyName: Read
      PolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Sid: ReadControllerRole
            Effect: Allow
            Action:
              - iam:ListAttachedRolePolicies
              - iam:ListRolePolicies
              - iam:GetRolePolicy
            Resource:
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${ControllerRole}
          - Sid: ReadPoliciesAndNodeRoles
            Effect: Allow
            Action:
              - iam:GetPolicy
              - iam:GetPolicyVersion
              - iam:GetRole
              - iam:GetInstanceProfile
            Resource:
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/*
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/*
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/*
              - !Sub arn:${AWS::Partition}:iam::aws:policy/*
          - Sid: ReadPodIdentity
            Effect: Allow
            Action:
              - eks:ListPodIdentityAssociations
              - eks:DescribePodIdentityAssociation
            Resource:
              - !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}
              - !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:podidentityassociation/${ClusterName}/*
          - Sid: ReadStack
            Effect: Allow
            Action:
              - cloudformation:DescribeStacks
              - cloudformation:DescribeStackResources
              - cloudformation:ListStackResources
              - cloudformation:GetTemplate
            Resource:
              - !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${KarpenterStack}/*
              - !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/Karpenter-${ClusterName}/*
          - Sid: FindLeftoversAndQuota
            Effect: Allow
            Action:
              - iam:ListPolicies
              - iam:GetAccountSummary
            Resource:
              - '*'
          - Sid: FindPolicyHolders
            Effect: Allow
            Action:
              - iam:ListEntitiesForPolicy
            Resource:
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/*
          - Sid: FindQueue
            Effect: Allow
            Action:
              - sqs:ListQueues
            Resource:
              - '*'
          # For `check`, spec.nodes.images and spec.kubernetes. Without these, they warn of what they could not read.
          - Sid: OptionalImageNames
            Effect: Allow
            Action:
              - ssm:GetParameters
            Resource:
              - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}::parameter/aws/service/*
          - Sid: OptionalImages
            Effect: Allow
            Action:
              - ec2:DescribeImages
            Resource:
              - '*'
          - Sid: OptionalCluster
            Effect: Allow
            Action:
              - eks:DescribeCluster
              - eks:ListInsights
              - eks:DescribeInsight
              - eks:ListAddons
              - eks:DescribeAddon
              - eks:ListNodegroups
              - eks:DescribeNodegroup
              - eks:ListFargateProfiles
              - eks:DescribeFargateProfile
            Resource:
              - !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}
              - !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:addon/${ClusterName}/*
              - !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:nodegroup/${ClusterName}/*
              - !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:fargateprofile/${ClusterName}/*
          - Sid: OptionalVersions
            Effect: Allow
            Action:
              - eks:DescribeClusterVersions
              - eks:DescribeAddonVersions
            Resource:
              - '*'
  WritePolicy:
    Type: AWS::IAM::RolePolicy
    Condition: MayWrite
    Properties:
      RoleName: !Ref OperatorRole
      PolicyName: Write
      PolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Sid: CheckOwnRights
            Effect: Allow
            Action:
              - iam:SimulatePrincipalPolicy
            Resource:
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/*
          - Sid: TemporaryPolicies
            Effect: Allow
            Action:
              - iam:CreatePolicy
              - iam:TagPolicy
              - iam:DeletePolicy
              - iam:ListPolicyVersions
              - iam:DeletePolicyVersion
            Resource:
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/KarpenterControllerPolicy-${ClusterName}-v*
          - Sid: AttachToControllerRole
            Effect: Allow
            Action:
              - iam:AttachRolePolicy
              - iam:DetachRolePolicy
            Resource:
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${ControllerRole}
            Condition:
              ArnLike:
                iam:PolicyARN:
                  - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/KarpenterControllerPolicy-${ClusterName}-v*
                  - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/KarpenterController*Policy-${ClusterName}
          - Sid: UpdateStack
            Effect: Allow
            Action:
              - cloudformation:CreateChangeSet
              - cloudformation:DescribeChangeSet
              - cloudformation:ExecuteChangeSet
              - cloudformation:DeleteChangeSet
              - cloudformation:DescribeStackEvents
            Resource:
              - !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/${KarpenterStack}/*
              - !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:changeSet/karpenter-upgrade-*
          - Sid: StackPolicies
            Effect: Allow
            Action:
              - iam:CreatePolicy
              - iam:DeletePolicy
              - iam:CreatePolicyVersion
              - iam:DeletePolicyVersion
              - iam:ListPolicyVersions
            Resource:
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/KarpenterController*Policy-${ClusterName}
            Condition:
              ForAnyValue:StringEquals:
                aws:CalledVia: cloudformation.amazonaws.com
          - Sid: StackNodeRolePolicies
            Effect: Allow
            Action:
              - iam:AttachRolePolicy
              - iam:DetachRolePolicy
            Resource:
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/KarpenterNodeRole-${ClusterName}
            Condition:
              ArnLike:
                iam:PolicyARN: !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonEC2ContainerRegistry*Only
              ForAnyValue:StringEquals:
                aws:CalledVia: cloudformation.amazonaws.com
          - Sid: StackNodeRoleAndProfile
            Effect: Allow
            Action:
              - iam:ListAttachedRolePolicies
              - iam:ListRolePolicies
              - iam:GetRolePolicy
              - iam:TagRole
              - iam:PassRole
              - iam:CreateInstanceProfile
              - iam:DeleteInstanceProfile
              - iam:AddRoleToInstanceProfile
              - iam:RemoveRoleFromInstanceProfile
            Resource:
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/KarpenterNodeRole-${ClusterName}
              - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/KarpenterNodeInstanceProfile-${ClusterName}
            Condition:
              ForAnyValue:StringEquals:
                aws:CalledVia: cloudformation.amazonaws.com
          - Sid: StackQueue
            Effect: Allow
            Action:
              - sqs:GetQueueUrl
              - sqs:GetQueueAttributes
              - sqs:SetQueueAttributes
              - sqs:ListQueueTags
              - sqs:TagQueue
            Resource:
              - !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${ClusterName}
            Condition:
              ForAnyValue:StringEquals:
                aws:CalledVia: cloudformation.amazonaws.com
          - Sid: StackRules
            Effect: Allow
            Action:
              - events:DescribeRule
              - events:PutRule
              - events:DeleteRule
              - events:ListTargetsByRule
              - events:PutTargets
              - events:RemoveTargets
              - events:ListTagsForResource
              - events:TagResource
            Resource:
              - !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:rule/*
            Condition:
              ForAnyValue:StringEquals:
                aws:CalledVia: cloudformation.amazonaws.com
Outputs:
  RoleArn:
    Description: For IRSA, the value of the service account's eks.amazonaws.com/role-arn annotation
    Value: !GetAtt OperatorRole.Arn
